"""Whether git would commit a file, and how to keep it from doing so. Paths need not exist; links are followed."""

import os
import re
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
    pattern = "/" + re.sub(r"([\\*?\[ ])", r"\\\1", _real(path).relative_to(top).as_posix())

    def append(text: str) -> str:
        if pattern in text.splitlines():
            return text
        return text + ("\n" if text and not text.endswith("\n") else "") + pattern + "\n"

    edit_text(top / run(top, "rev-parse", "--git-path", "info/exclude"), append)
    if would_commit(path):
        raise HarnessError(f"A `!` line in a .gitignore makes git pick up {path}, so a token would be committed.")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def run(top: Path, *arguments: str, timeout: float | None = None) -> str:
    return Git(top).run(*arguments, allow=(0, 1), timeout=timeout).stdout.rstrip("\n")
