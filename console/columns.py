"""The states that the kanban and the card list sort the nine statuses and the holds into."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Count, Q

from boards.models import WAITING, Board, Card

#: The fields that a link to a card needs.
BRIEF = ("key", "title", "status", "hold", "claimed_by")
# An import or an edit can put a card in progress that no agent has.
_UNCLAIMED = Q(status="in_progress", claimed_by=None)
#: Cards that move only once a person resumes them.
STOPPED = Q(status__in=WAITING) & ~Q(hold="") | Q(status="blocked") | _UNCLAIMED


class Column(NamedTuple):
    title: str
    cards: Q
    ordering: tuple[str, ...]


COLUMNS = {
    "waiting": Column(
        "Waiting", Q(status__in=WAITING, hold=""), ("-offered", "stage", "-candidate", "-rank", "created_at")
    ),
    "held": Column("Held", STOPPED, ("-updated_at",)),
    "running": Column("Running", Q(status="in_progress", claimed_by__isnull=False), ("updated_at",)),
    "review": Column("In review", Q(status="in_review"), ("updated_at",)),
    "done": Column("Done", Q(status="done"), ("-updated_at",)),
    "cancelled": Column("Cancelled", Q(status="cancelled"), ("-updated_at",)),
}
_BY_STATUS = {"blocked": "held", "in_review": "review", "done": "done", "cancelled": "cancelled"}


def column_of(status: str, hold: object, claimed: object = False) -> str:
    if status == "in_progress":
        return "running" if claimed else "held"
    return _BY_STATUS.get(status) or ("held" if hold else "waiting")


def state_of(card: Card) -> str:
    return column_of(card.status, card.hold, card.claimed_by_id)


def to_do(found: Counter[str]) -> int:
    """What "done" is counted out of: cancelled cards are neither done nor left to do."""
    return found.total() - found["cancelled"]


def counts(owner_id: int, boards: Collection[Board], by: str = "board") -> defaultdict[int, Counter[str]]:
    """Cards by column, for each board or each `stage`. Three index reads, where grouping by hold reads every card."""
    found = defaultdict[int, Counter[str]](Counter)
    cards = Card.objects.filter(board__in=boards)
    for group, status, count in cards.values_list(by, "status").annotate(n=Count("*")):
        found[group][column_of(status, "", claimed=True)] += count
    held = cards.filter(owner_id=owner_id, status__in=WAITING).exclude(hold="")
    for counted_as, stopped in (("waiting", held), ("running", cards.filter(_UNCLAIMED))):
        for group, count in stopped.values_list(by).annotate(n=Count("*")):
            found[group].update({counted_as: -count, "held": count})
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
        found[state_of(card)].append(card)
    return found
