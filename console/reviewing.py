"""Going from card to card: through a board's cards in review, or through those that are done."""

from typing import NamedTuple

from django.db.models import Q
from django.urls import reverse

from boards.models import Card, Hold, Outcome


class Neighbours(NamedTuple):
    previous: str | None
    next: str | None
    place: int
    total: int


def neighbours(card: Card) -> Neighbours | None:
    if card.status not in ("in_review", "done"):
        return None
    alike = Card.objects.filter(board=card.board_id, status=card.status).order_by("updated_at", "id")
    ids = alike.values_list("id", flat=True)
    is_earlier = Q(updated_at__lt=card.updated_at) | Q(updated_at=card.updated_at, id__lt=card.id)
    earlier, later = ids.filter(is_earlier), ids.exclude(is_earlier).exclude(id=card.id)
    return Neighbours(earlier.last(), later.first(), earlier.count() + 1, alike.count())


def after(card: Card) -> str:
    """Where a verdict on this card leads: to another in review, or to the report once there is none."""
    near = neighbours(card) if card.status == "in_review" else None
    if near and (other := near.next or near.previous):
        return reverse("admin:card", args=[other])
    return reverse("admin:board_report", args=[card.board.slug])


def asked_in(card: Card) -> str | None:
    """The run whose question the card is waiting on."""
    asked = card.runs.filter(outcome=Outcome.ASKED).order_by("started_at").values_list("id", flat=True)
    return asked.last() if card.hold == Hold.QUESTION else None
