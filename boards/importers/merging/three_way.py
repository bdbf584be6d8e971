"""The three-way merge of a card: what the file said last time, what it says now, and what the card says here."""

from collections.abc import Sequence
from typing import Any

from boards.importers.merging.snapshot import Snapshot, digest
from boards.importers.records import Record, Warnings
from boards.models import CLOSED, HANDED_IN, WAITING, Card

_CONTENT = ("title", "body", "priority", "assignee_id", "not_before")
# Only a run puts these on a card, and only a person takes them off.
_EARNED_HOLDS = ("attempts", "question")
NO_REASON = "It was held in the imported file."


def snapshot_of(card: Card) -> Snapshot:
    """The card in the terms of a file, so that the three sides compare."""
    return Snapshot(
        title=card.title,
        body=digest(card.body),
        status=card.status,
        priority=card.priority,
        labels=card.labels,
        assignee_id=card.assignee_id if card.pinned else None,
        hold=card.hold,
        hold_reason=card.hold_reason,
        not_before=card.not_before.timestamp() if card.not_before else None,
    )


def merge(card: Card, record: Record, before: Snapshot, now: Snapshot, warnings: Warnings) -> dict[str, Any]:
    """The edits that the file has made since `before`, less any that would undo what happened here."""
    here = snapshot_of(card)
    edits: dict[str, Any] = {}
    kept = []
    for name in _CONTENT:
        old, new, ours = getattr(before, name), getattr(now, name), getattr(here, name)
        if new in (old, ours):
            continue
        if ours != old or (name == "assignee_id" and (card.status not in WAITING or card.hold == "drained")):
            kept.append(name.removesuffix("_id"))
        else:
            edits[name] = new if name == "assignee_id" else getattr(record, name)

    if now.status not in (before.status, card.status):
        if _may_move(card, before, now.status):
            edits["status"] = now.status
        else:
            kept.append("status")
    may_hold = edits.get("status", card.status) in WAITING and now.hold != "question" and "status" not in kept
    is_new = (now.hold, now.hold_reason) != (before.hold, before.hold_reason)
    if is_new and _has_hold_of(card, before) and (may_hold or not now.hold) and (now.hold or card.hold):
        edits |= {"hold": now.hold, "hold_reason": hold_reason(now)}
    elif edits.get("status") == "backlog":
        edits |= {"hold": card.hold, "hold_reason": card.hold_reason}  # a tracker's backlog is not a hold

    if before.labels != now.labels and (labels := _merge_labels(card.labels, before.labels, now.labels)) != card.labels:
        edits["labels"] = labels
    if kept:
        message = f"{record.where}: {card.ref} keeps the {' and '.join(kept)} that it has here."
        warnings.add("changes of the file that were not applied", message)
    if "title" in edits and card.status in HANDED_IN and now.status not in HANDED_IN:
        message = f"{record.where}: {card.ref} has a new title, but stays {card.status}. Rerun it if this is new work."
        warnings.add("finished cards with new titles", message)
    return edits


def hold_reason(snapshot: Snapshot) -> str:
    return snapshot.hold_reason or (NO_REASON if snapshot.hold else "")


def _has_hold_of(card: Card, before: Snapshot) -> bool:
    """Whether the card's hold, or its lack of one, is still the last import's doing."""
    return card.hold == before.hold and card.hold not in _EARNED_HOLDS and card.hold_reason == hold_reason(before)


def _may_move(card: Card, before: Snapshot, new: str) -> bool:
    old = before.status
    if card.status in CLOSED or (card.claimed_by_id and card.status == "in_progress"):
        return False
    if new in CLOSED:
        return card.status == old or card.status in WAITING
    return (
        card.status == old
        and card.status != "in_review"
        and (card.hold in ("", "backlog") or bool(before.hold_reason and _has_hold_of(card, before)))
    )


def _merge_labels(here: list[str], before: Sequence[str], now: Sequence[str]) -> list[str]:
    old, new, ours = ({label.lower() for label in labels} for labels in (before, now, here))
    removed, added = old - new, new - old - ours
    return [label for label in here if label.lower() not in removed] + [x for x in now if x.lower() in added]
