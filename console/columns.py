"""The five states that the kanban and the card list sort the nine statuses and the holds into."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Count, Q

from boards.models import CLOSED, WAITING, Board, Card


class Column(NamedTuple):
    title: str
    cards: Q
    ordering: tuple[str, ...]


COLUMNS = {
    "waiting": Column(
        "Waiting", Q(status__in=WAITING, hold=""), ("-offered", "stage", "-candidate", "-rank", "created_at")
    ),
    "held": Column("Held", Q(status__in=WAITING) & ~Q(hold="") | Q(status="blocked"), ("-updated_at",)),
    "running": Column("Running", Q(status="in_progress"), ("updated_at",)),
    "review": Column("In review", Q(status="in_review"), ("updated_at",)),
    "done": Column("Done", Q(status__in=CLOSED), ("-updated_at",)),
}
_BY_STATUS = {"blocked": "held", "in_progress": "running", "in_review": "review", "done": "done", "cancelled": "done"}


def column_of(status: str, hold: object) -> str:
    return _BY_STATUS.get(status) or ("held" if hold else "waiting")


def counts(owner_id: int, boards: Collection[Board], by: str = "board") -> defaultdict[int, Counter[str]]:
    """Cards by column, for each board or each `stage`. Two index reads, where grouping by hold reads every card."""
    found = defaultdict[int, Counter[str]](Counter)
    cards = Card.objects.filter(board__in=boards)
    for group, status, count in cards.values_list(by, "status").annotate(n=Count("*")):
        found[group][column_of(status, "")] += count
    held = cards.filter(owner_id=owner_id, status__in=WAITING).exclude(hold="")
    for group, count in held.values_list(by).annotate(n=Count("*")):
        found[group].update(waiting=-count, held=count)
    return found


def heads(board: Board, most: int) -> dict[str, list[Card]]:
    """The first cards of each column. Their ids are sorted alone, since a column may hold the whole board."""
    firsts = [
        board.cards.filter(one.cards).order_by(*one.ordering).values_list("id", flat=True)[:most]
        for one in COLUMNS.values()
    ]
    ids = list(firsts[0].union(*firsts[1:], all=True))
    cards = Card.objects.defer("body", "source").in_bulk(ids)
    found: dict[str, list[Card]] = {name: [] for name in COLUMNS}
    for card in filter(None, map(cards.get, ids)):
        found[column_of(card.status, card.hold)].append(card)
    return found
