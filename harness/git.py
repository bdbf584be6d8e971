"""Git in a user's own checkout, such as whether it would commit a file. Paths need not exist; links are followed."""

import os
import re
import shlex
from pathlib import Path

from harness.config_files import edit_text
from harness.errors import HarnessError
from harness.repo.git import Git


def work_tree(path: Path) -> Path | None:
    """The top folder of the repository that holds `path`."""
    # Codex's sandbox puts an empty `.git` folder in the temporary folder while it runs.
    marks = (folder / ".git" for folder in _real(path).parents)
    return next((mark.parent for mark in marks if mark.is_file() or (mark / "HEAD").exists()), None)


def is_tracked(path: Path) -> bool:
    top = work_tree(path)
    return top is not None and bool(run(top, "--literal-pathspecs", "ls-files", "--", str(_real(path))))


def would_commit(path: Path) -> bool:
    """True if the file is tracked, or if `git add -A` would pick it up."""
    top = work_tree(path)
    # check-ignore names no tracked file, whatever the patterns say.
    return top is not None and not run(top, "check-ignore", "--", str(_real(path)))


def exclude(path: Path) -> None:
    """Ignore the file in this clone alone, through `info/exclude`. Raises if git would still commit it."""
    top = work_tree(path)
    if top is None or not would_commit(path):
        return
    if is_tracked(path):
        raise HarnessError(f"Git tracks {path}. Run `git rm --cached` on it first, or a token would be committed.")
    _add_rule(top / run(top, "rev-parse", "--git-path", "info/exclude"), _real(path).relative_to(top).as_posix())
    if would_commit(path):
        raise HarnessError(f"A `!` line in a .gitignore makes git pick up {path}, so a token would be committed.")


def ignore_in_advance(path: Path, note: str) -> None:
    """A folder outside git has no `info/exclude`, and a later `git init` and `git add` would commit the file."""
    _add_rule(_real(path).with_name(".gitignore"), _real(path).name, f"# {note}\n")


def _add_rule(rules: Path, name: str, comment: str = "") -> None:
    pattern = "/" + re.sub(r"([\\*?\[ ])", r"\\\1", name)

    def append(text: str) -> str:
        gap = "\n" if text and not text.endswith("\n") else ""
        return text if pattern in text.splitlines() else f"{text}{gap}{comment}{pattern}\n"

    edit_text(rules, append)


def merge_command(branch: str) -> str:
    """An agent gave the name, and a person will paste it: it must be neither shell syntax nor an option."""
    return shlex.join(["git", "merge", f"refs/heads/{branch}" if branch.startswith("-") else branch])


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def run(top: Path, *arguments: str, timeout: float | None = None) -> str:
    return Git(top).run(*arguments, allow=(0, 1), timeout=timeout).stdout.rstrip("\n")
