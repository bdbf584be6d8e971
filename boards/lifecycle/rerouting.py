"""Works out every card's route and stage again, once its board has other rules or another order."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import QuerySet

from boards import ordering, routing
from boards.lifecycle import bulk, cards, idle_cards, locking, rows
from boards.models import CLOSED, Board, Card, Kind
from core.batches import batched
from core.change import Change

_READ = ("id", "status", "title", "folded_labels", "position", "wave", "route", "stage")


class _Place(NamedTuple):
    old_route: int
    old_stage: int
    rule: int
    stage: int
    is_open: bool


def derive_again(change: Change, board: Board, before: Board, *, is_locked: bool) -> int:
    """Returns how many unfinished cards went to other agents. The board is locked once its idle cards are done."""
    meanwhile = locking.entries_from_now(change.owner_id).filter(board=board.slug)
    places = _places(change, board, board.cards.all(), board.cards.count())
    if board.routing != before.routing:
        board.common_rule = _common_rule(board, places.values())
    late = places
    if not is_locked:
        in_use = set(board.cards.exclude(idle_cards.on(change, [board.pk])).values_list("id", flat=True))
        _store(change, board, {one: place for one, place in places.items() if one not in in_use}, running_too=False)
        locking.lock_boards(change, [board.pk])
        in_use.update(meanwhile.values_list("card", flat=True))
        late = _places(change, board, board.cards.filter(bulk.among(in_use)), len(in_use))
    _store(change, board, late, running_too=True)
    board.save(update_fields=["common_rule"])
    unfinished = Counter((place.old_route, place.rule) for place in places.values() if place.is_open)
    return sum(
        count
        for (route, rule), count in unfinished.items()
        if set(routing.agents_of(before, route) or ())
        != set(routing.agents_of(board, routing.swapped(rule, board.common_rule)) or ())
    )


def _places(change: Change, board: Board, some: QuerySet[Card], total: int) -> dict[str, _Place]:
    places: dict[str, _Place] = {}
    light = some.filter(kind=Kind.WORK).values_list(*_READ, named=True)
    for batch in batched(light.iterator(cards.BATCH), cards.BATCH):
        change.progress("Routing", len(places), total)
        for card in batch:
            rule, stage = (
                routing.rule_for(board.routing, card.title, card.folded_labels),
                ordering.stage_of(card, board),
            )
            places[card.id] = _Place(card.route, card.stage, rule, stage, card.status not in CLOSED)
    return places


def _store(change: Change, board: Board, places: dict[str, _Place], *, running_too: bool) -> None:
    routes = [routing.swapped(rule, board.common_rule) for rule in range(len(board.routing) + 1)]
    moved = sorted(
        (one, routes[place.rule], place.stage)
        for one, place in places.items()
        if (place.old_route, place.old_stage) != (routes[place.rule], place.stage)
    )
    for number, batch in enumerate(batched(moved, cards.BATCH)):
        change.progress("Moving", number * cards.BATCH, len(moved))
        rows.place(batch, running_too=running_too)


def _common_rule(board: Board, places: Iterable[_Place]) -> int:
    """The one with which most cards keep their route."""
    counts, rules = Counter((place.old_route, place.rule) for place in places), range(len(board.routing) + 1)
    return max(rules, key=lambda common: sum(counts[routing.swapped(rule, common), rule] for rule in rules))
