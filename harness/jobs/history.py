"""What a card's earlier runs mean for this one, from the claim's notes and from what this machine remembers."""

import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness import state
from harness.repo.repository import SAVED
from harness.repo.snapshots import SUBMODULE
from harness.server import Json

# The end of the ref of work that lost to a conflict. It is kept, but the next run does not go on from it.
GIVEN_UP = "-conflict"
REMEMBERED_SECONDS = 30 * 86400
_HANDED_IN = ("completed", "rejected")


def unreported_runs(notes: list[Json]) -> list[str]:
    """The runs since a result was last handed in. One of them may have landed and then died."""
    runs: list[str] = []
    for note in notes:
        runs = [] if note["outcome"] in _HANDED_IN else [*runs, note["run"]]
    return runs


def continued(notes: list[Json]) -> list[Json]:
    """The latest runs, newest first, back to the last that makes a card start clean."""
    found = []
    for note in reversed(notes):
        if note["outcome"] in ("failed", "cancelled", "completed") or (note["saved"] or "").endswith(GIVEN_UP):
            break
        found.append(note)
        if note["outcome"] == "rejected":
            break
    return found


def saved_refs(notes: list[Json]) -> list[str]:
    """Where the work to go on from may be, best first. A run whose token was revoked could not say where it saved."""
    refs = [note["saved"] or SAVED + note["run"] for note in continued(notes) if note["outcome"] != "rejected"]
    return [ref for ref in refs if re.fullmatch(rf"{SAVED}[\w-]+", ref) and SUBMODULE not in ref]


def was_split(notes: list[Json]) -> bool:
    """Whether subtasks may have done all of the card's work since a result was last handed in."""
    runs = unreported_runs(notes)
    return any(note["outcome"] == "split" and note["run"] in runs for note in notes)


class Memory:
    """A card's session, its worktree, and the result of a landing that is not reported yet."""

    def __init__(self, card: str) -> None:
        self._path = folder() / card

    def get(self, name: str) -> Any:
        with suppress(OSError):
            return state.read(self._path).get(name)

    def set(self, **values: Any) -> None:
        with suppress(OSError):
            state.write(self._path, state.read(self._path) | values)


def forget_old_cards() -> None:
    with suppress(OSError, RuntimeError):
        for path in folder().iterdir():
            if time.time() - path.stat().st_mtime > REMEMBERED_SECONDS:
                path.unlink()


def folder() -> Path:
    return state.home() / "cards"
