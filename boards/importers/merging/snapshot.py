"""What a file said of a card when it was last imported."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, NamedTuple


class Snapshot(NamedTuple):
    """`Card.source` keeps the latest from a plan under "plan", and the latest from an export under "export"."""

    plan: str = ""  # a digest of what names the plan
    identity: str = ""
    title: str = ""
    body: str = ""  # a digest
    status: str = "todo"
    priority: int = 0
    labels: Sequence[str] = []
    assignee_id: int | None = None
    hold: str = ""
    not_before: float | None = None
    order: str = ""
    # Each of these is [where the file put it, where that was on the board].
    position: Sequence[int | None] = [None, None]
    wave: Sequence[int | None] = [None, None]
    context: Sequence[str] = []  # the digests of the card's `PlanText` rows
    hold_reason: str = ""

    def stored(self) -> dict[str, Any]:
        """By name, and without the fields that have their default. `Snapshot(**stored)` reads it."""
        return {name: value for (name, default), value in zip(_DEFAULTS, self, strict=True) if value != default}


_DEFAULTS = tuple(Snapshot._field_defaults.items())


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest() if text else ""
