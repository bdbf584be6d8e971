"""A look at a repo that changes nothing in it, fetches nothing, and runs none of the commands that it configures."""

from dataclasses import dataclass
from pathlib import Path

from bus.models import Repo
from harness import git
from harness.errors import HarnessError

_SECONDS = 3


@dataclass(frozen=True)
class GitStatus:
    #: "(detached)" when on no branch.
    branch: str
    #: Changed and untracked paths.
    dirty: int
    #: Commits, against the upstream as last fetched. None without an upstream.
    ahead: int | None
    behind: int | None


def git_status(repo: Repo) -> GitStatus | None:
    """None if the folder is gone, is in no git repository, or takes git too long."""
    folder = Path(repo.path)
    try:
        command = [*_without_filters(folder), "--no-optional-locks", "status", "--porcelain=v2", "--branch"]
        lines = git.run(folder, *command, "--no-renames", "--ignore-submodules=dirty", timeout=_SECONDS).split("\n")
    except (HarnessError, OSError):
        return None
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    if "branch.head" not in headers:
        return None
    ahead, behind = (abs(int(n)) for n in headers["branch.ab"].split()) if "branch.ab" in headers else (None, None)
    return GitStatus(headers["branch.head"], len(lines) - len(headers), ahead, behind)


def _without_filters(folder: Path) -> list[str]:
    # Agents write to the repo, and `git status` would run a filter named in its config as the server's user.
    names = git.run(folder, "config", "-z", "--name-only", "--get-regexp", r"^filter\.", timeout=_SECONDS)
    if "=" in names:
        raise HarnessError("A filter's name cannot be given to `git -c`.")
    return [part for name in names.split("\0") if name for part in ("-c", f"{name}=")]
