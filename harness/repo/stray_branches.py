"""Undoing what a command did to branches, which all worktrees share, after switching to them by itself."""

import re
from pathlib import Path

from harness.repo.repository import Repository

_SWITCH = re.compile(r"checkout: moving from \S+ to (\S+)")


def logged(repo: Repository) -> list[str]:
    """The branches that have a reflog. Its times are whole seconds, too coarse to say which came before a command."""
    logs = repo.common / "logs"
    return [path.relative_to(logs).as_posix() for path in (logs / "refs/heads").rglob("*") if path.is_file()]


def restore(repo: Repository, head_log: Path, earlier: list[str]) -> list[str]:
    """Moves back each branch that the worktree committed on, and deletes those it made. Returns the commits undone."""
    entries = _entries(head_log)
    visits: dict[str, list[str]] = {}
    visit: list[str] = []
    for _, new, _, message in entries:
        if switch := _SWITCH.fullmatch(message):
            visit = visits.setdefault(f"refs/heads/{switch[1]}", [])
        visit.append(new)
    undone = []
    for ref, commits in visits.items():
        if repo.git.ask("check-ref-format", ref) is None or repo.resolve(ref) != commits[-1]:
            continue
        history = _entries(repo.common / "logs" / ref)
        made_here = history and history[0][3].startswith("branch: Created") and history[0][2] >= entries[0][2]
        if made_here and ref not in earlier and _made_by_switching(history[0], entries, ref):
            repo.git.run("update-ref", "-d", ref, commits[-1], allow=None)
        elif commits[0] != commits[-1]:
            repo.set_ref(ref, commits[0], commits[-1])
        if commits[0] != commits[-1]:
            undone.append(commits[-1])
    return undone


def _made_by_switching(birth: tuple[str, str, int, str], entries: list[tuple[str, str, int, str]], ref: str) -> bool:
    """A branch that the user made meanwhile was not born in the second in which this worktree went to it."""
    name = ref.removeprefix("refs/heads/")
    return any(message.endswith(f" to {name}") and 0 <= at - birth[2] <= 1 for _, _, at, message in entries)


def _entries(log: Path) -> list[tuple[str, str, int, str]]:
    """A reflog's lines as the old commit, the new one, the time and the message."""
    lines = log.read_text(errors="surrogateescape").splitlines() if log.is_file() else []
    rows = [(head.split(" "), message) for head, _, message in (line.partition("\t") for line in lines)]
    return [(head[0], head[1], int(head[-2]), message) for head, message in rows if len(head) > 4]
