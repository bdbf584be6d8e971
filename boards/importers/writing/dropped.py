"""Holds the cards whose tasks have left their file."""

from boards.eligibility import listed
from boards.importers.merging.matching import Match, kind_of
from boards.importers.records import Plan
from boards.lifecycle import cards
from boards.models import CLOSED, WAITING, Card
from core.batches import batched
from core.change import Change

_HOLD = {
    "hold": "manual",
    "hold_reason": "It is no longer in the file that it came from. Cancel it, or resume it if it is still wanted.",
}


def hold_dropped(change: Change, plan: Plan, dropped: list[Match]) -> int:
    """The snapshot notes the hold. So it is lifted if the task comes back, and not renewed once a person lifts it."""
    kind, held, left = kind_of(plan), [], []
    for batch in batched([match.id for match in dropped], cards.BATCH):
        edits = []
        for card in Card.objects.filter(id__in=batch).exclude(status__in=CLOSED).defer("body").order_by("position"):
            source = card.source or {}
            if (
                card.status in WAITING
                and not card.hold
                and source.get(kind, {}).get("hold_reason") != _HOLD["hold_reason"]
            ):
                edits.append((card, _HOLD | {"source": source | {kind: source.get(kind, {}) | _HOLD}}))
                held.append(card.ref)
            else:
                left.append(card.ref)
        cards.edit_cards(change, edits)
    if held:
        message = f"No longer in the file, so held and left on the board: {listed(held, 10)}. Cancel or resume them."
        plan.warnings.add("cards not in the file", message)
    if left:
        plan.warnings.add("cards not in the file", f"No longer in the file, and left as they are: {listed(left, 10)}.")
    return len(held)
