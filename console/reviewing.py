"""Going from card to card: through a board's cards in review, or through those that are done."""

from typing import NamedTuple

from django.urls import reverse

from boards.models import Card, Hold, Outcome
from core import sql

# No index has this order, so one reading of the column must do.
_NEIGHBOURS = """
WITH alike AS (
    SELECT id, updated_at, (updated_at, id) < (%(at)s, %(id)s::text) AS earlier FROM boards_card
    WHERE board_id = %(board)s::bigint AND status = %(status)s::text AND id <> %(id)s::text)
SELECT (SELECT id FROM alike WHERE earlier ORDER BY updated_at DESC, id DESC LIMIT 1) AS previous,
       (SELECT id FROM alike WHERE NOT earlier ORDER BY updated_at, id LIMIT 1) AS next,
       count(*) FILTER (WHERE earlier) + 1 AS place, count(*) + 1 AS total FROM alike
"""


class Neighbours(NamedTuple):
    previous: str | None
    next: str | None
    place: int
    total: int


def neighbours(card: Card) -> Neighbours | None:
    if card.status not in ("in_review", "done"):
        return None
    return sql.typed(Neighbours, _NEIGHBOURS, board=card.board_id, status=card.status, at=card.updated_at, id=card.id)[
        0
    ]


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
