"""Undoing what a command did to branches, which all worktrees share, after switching to them by itself."""

import os
import re
from pathlib import Path

from harness.repo.repository import Repository

_SWITCH = re.compile(r"checkout: moving from \S+ to (\S+)")
#: A reflog's first line, its size, and when it was last written.
Stamp = tuple[str, int, int]


def logged(repo: Repository) -> dict[str, Stamp]:
    """The branches that have a reflog. Its times are whole seconds, too coarse to say which came before a command."""
    logs = repo.common / "logs"
    stamps = {path.relative_to(logs).as_posix(): _stamp(path) for path in (logs / "refs/heads").rglob("*")}
    return {ref: stamp for ref, stamp in stamps.items() if stamp}


def restore(repo: Repository, head_log: Path, earlier: dict[str, Stamp]) -> list[str]:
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
        history = _entries(log := repo.common / "logs" / ref)
        is_new = history and history[0][3].startswith("branch: Created") and not _is_the_same(earlier.get(ref), log)
        if is_new and _made_by_switching(history[0], entries, ref):
            repo.git.run("update-ref", "-d", ref, commits[-1], allow=None)
        elif commits[0] != commits[-1]:
            repo.set_ref(ref, commits[0], commits[-1])
        if commits[0] != commits[-1]:
            undone.append(commits[-1])
    return undone


def _stamp(log: Path) -> Stamp | None:
    try:
        with log.open(errors="replace") as file:
            facts = os.fstat(file.fileno())
            return file.readline(), facts.st_size, facts.st_mtime_ns
    except OSError:
        return None


def _is_the_same(before: Stamp | None, log: Path) -> bool:
    """Another worktree's branch of that name may have been deleted since, and the command may have made its own."""
    now = _stamp(log)
    return bool(before and now and before[0] == now[0] and (before[2] == now[2] or before[1] < now[1]))


def _made_by_switching(birth: tuple[str, str, int, str], entries: list[tuple[str, str, int, str]], ref: str) -> bool:
    """A branch that the user made meanwhile was not born in the second in which this worktree went to it."""
    name = ref.removeprefix("refs/heads/")
    return any(message.endswith(f" to {name}") and 0 <= at - birth[2] <= 1 for _, _, at, message in entries)


def _entries(log: Path) -> list[tuple[str, str, int, str]]:
    """A reflog's lines as the old commit, the new one, the time and the message."""
    lines = log.read_text(errors="surrogateescape").splitlines() if log.is_file() else []
    rows = [(head.split(" "), message) for head, _, message in (line.partition("\t") for line in lines)]
    return [(head[0], head[1], int(head[-2]), message) for head, message in rows if len(head) > 4]
