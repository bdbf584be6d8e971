"""The tasks of a Backlog.md folder. Each is a file, whose front matter holds its id and its status."""

import re
from pathlib import PurePosixPath

from harness.repo.repository import Repository

_STATUS = re.compile(r"\A\W*---\s*?\n(?:(?!---).*\n)*?status: *([^\r\n]*)")
# The last of a project's statuses is the one that it calls finished.
_LAST_STATUS = re.compile(r"^statuses:(?: *\[.*, *([^,\n]+?) *\]|(?:\s+- +([^\r\n]+))+)", re.M)


def finish(repo: Repository, tree: str, folder: str, key: str) -> str:
    """The tree with the task's status set to done. It is unchanged if the folder has no such task."""
    if not re.fullmatch(r"[\w.-]+", key):
        return tree
    line = rf"""^id: *["']?{key.replace(".", "[.]")}["']?[[:space:]]*$"""
    found = repo.git.ask("--literal-pathspecs", "grep", "-lziE", line, tree, "--", folder) or ""
    for name in (entry.partition(":")[2] for entry in found.split("\0")):
        # The id of an archived task is given out again.
        if name.endswith(".md") and "archive" not in PurePosixPath(name).parts:
            text = _with_status(repo.read_file(tree, name) or "", _done(repo, tree, name))
            return repo.with_file(tree, name, text)
    return tree


def kept_finished(repo: Repository, tree: str, name: str, text: str) -> str:
    """Another version of a file in the tree, with its status set to done if it is done there."""
    status = _STATUS.match(repo.read_file(tree, name) or "")
    return _with_status(text, status[1]) if status and status[1] == _done(repo, tree, name) else text


def _done(repo: Repository, tree: str, task: str) -> str:
    last = _LAST_STATUS.search(repo.read_file(tree, str(PurePosixPath(task).parent.parent / "config.yml")) or "")
    return (last[1] or last[2]).strip("\"' ") if last else "Done"


def _with_status(text: str, status: str) -> str:
    return _STATUS.sub(lambda found: text[: found.start(1)] + status, text)
