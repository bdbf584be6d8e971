"""A card whose run has asked on the bus must not finish without the answer. The bus, a higher app, sees to that."""

from django.dispatch import Signal

from boards.lifecycle.reports import Report
from core.change import Change

#: Sent with `card_id`. A receiver returns how many of that card's questions have an outcome still to reach it.
counting = Signal()
#: Sent with `change` and `report` as a claim is about to end. A receiver that has parked the card returns True.
ending = Signal()


def awaited(card_id: str) -> int:
    return sum(int(count or 0) for _, count in counting.send(None, card_id=card_id))


def park(change: Change, report: Report) -> bool:
    """Whether the run has ended to wait for an answer, in place of how its agent meant it to."""
    return any(parked for _, parked in ending.send(None, change=change, report=report))
