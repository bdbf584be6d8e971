"""The files of a plan that agents would not see, because the user has not committed them."""

import re
from pathlib import Path

from harness.repo.repository import Repository

# Exports of a tracker are input to the run, and no part of the project.
_EXPORTS = ("github", "jira", "linear", "trello")


def uncommitted_plan_files(repo: Repository, plan: Path, format: str) -> list[str]:
    """Paths from the top: the plan, the Markdown files that it names, and those beside it in a folder of its own.

    What git ignores is left out, and so is code, which may be the user's unfinished work.
    """
    if format in _EXPORTS or not plan.is_relative_to(repo.top):
        return []
    text = "" if plan.is_dir() else plan.read_text(errors="replace")
    folder = plan if plan.is_dir() else plan.parent

    def belongs(path: Path) -> bool:
        beside = folder != repo.top and folder in path.parents
        if path.suffix.lower() != ".md":
            # Spec Kit keeps a feature's API descriptions there.
            return path == plan or (beside and folder / "contracts" in path.parents)
        return path == plan or beside or _names(text, path.relative_to(repo.top).as_posix())

    changed = repo.git.names("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return [entry[3:] for entry in changed if belongs(path := repo.top / entry[3:]) and path.is_file()]


def _names(text: str, path: str) -> bool:
    return bool(re.search(rf"(?<![\w-])(?<!\w/){re.escape(path)}\b", text))
