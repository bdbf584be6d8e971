"""How a long change takes boards out of dispatch, so that it needs the owner's lock only for a moment at its end."""

from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from django.db.models import Max, Q, QuerySet

from audit.models import Entry
from boards.lifecycle import dependencies, runs
from boards.models import Card, Run
from core.change import DISPATCHER, Change, change

#: This many cards take about a tenth of a second.
FEW = 500


class BoardChanged(Exception):
    """Somebody changed what a long change relied on before it had the lock. It has to start again, with it."""


def entries_from_now(owner_id: int) -> QuerySet[Entry]:
    """Whenever it is read, this tells a long change what has been done since it was asked for."""
    entries = Entry.objects.filter(owner_id=owner_id)
    return entries.filter(id__gt=entries.aggregate(last=Max("id"))["last"] or 0).exclude(card="")


def are_many(cards: QuerySet[Card]) -> bool:
    return cards.order_by()[FEW:].exists()


def boards_of(cards: QuerySet[Card]) -> set[int]:
    return set(cards.order_by().values_list("board", flat=True).distinct())


def lock_for(current: Change, cards: QuerySet[Card]) -> QuerySet[Card]:
    """Locks the boards of these cards, or the owner if they are few. Returns those that may then be changed."""
    if current.locks_owner:
        return cards
    if current.locked_boards or are_many(cards):
        lock_boards(current, board_ids := boards_of(cards))
        return cards.filter(board__in=board_ids)
    current.lock()
    return cards


def lock_boards(current: Change, board_ids: Collection[int], refs: Iterable[str] = ()) -> None:
    """Locks these boards and all that are linked to them. `refs` are what their cards will come to wait for."""
    wanted = {*board_ids, *dependencies.boards_named(current.owner_id, refs)}
    before = current.locked_boards
    # A link may be made just before the lock is taken.
    while not current.locks_owner and (more := dependencies.linked_boards(wanted) - current.locked_boards):
        current.lock_boards(more)
    offers = Run.objects.filter(board__in=current.locked_boards - before, ended_at=None, claimed_at=None)
    if not current.locks_owner and offers.exists():
        with ThreadPoolExecutor(1) as thread:
            thread.submit(_withdraw, current.owner_id, offers).result()


def _withdraw(owner_id: int, offers: QuerySet[Run]) -> None:
    """An offer that cannot be claimed would keep its agent from other boards.

    Others have to see it end before the long change does, so this runs on a connection of its own.
    """
    try:
        # The offers may be part of a transaction around the long change, which then holds the owner's lock.
        if offers.exists():
            with change(owner_id, DISPATCHER) as beside:
                busy, beside.busy_boards = beside.busy_boards, {}
                runs.end_where(beside, Q(id__in=offers), "A long job is changing its board.")
                beside.busy_boards = busy
    finally:
        connection.close()
