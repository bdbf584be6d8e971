"""Works out every card's route and stage again, once its board has other rules or another order."""

from collections import Counter, defaultdict
from collections.abc import Container

from django.db.models import QuerySet

from boards import ordering, routing
from boards.lifecycle import bulk, cards, idle_cards, locking, rows
from boards.models import CLOSED, Board, Card, Kind
from core.batches import batched
from core.change import Change

_BATCH = 10_000
_READ = ("id", "status", "title", "folded_labels", "position", "wave", "route", "stage")


def derive_again(change: Change, board: Board, before: Board, *, is_locked: bool) -> int:
    """Returns how many unfinished cards went to other agents. The board is locked once its idle cards are done."""
    meanwhile = locking.entries_from_now(change.owner_id).filter(board=board.slug)
    moves = _Moves(change, board, board.cards.all())
    if board.routing != before.routing:
        board.common_rule = moves.best_common_rule()
    if is_locked:
        moves.store()
    else:
        in_use = set(board.cards.exclude(idle_cards.on(change, [board.pk])).values_list("id", flat=True))
        moves.store(leaving=in_use, running_too=False)
        locking.lock_boards(change, [board.pk])
        in_use.update(meanwhile.values_list("card", flat=True))
        _Moves(change, board, board.cards.filter(bulk.among(in_use))).store()
    board.save(update_fields=["common_rule"])
    return moves.count_with_other_agents(before)


class _Moves:
    def __init__(self, change: Change, board: Board, some: QuerySet[Card]) -> None:
        self._change, self._board = change, board
        #: Ids, by the card's stored route, its new rule and whether it is closed.
        self._groups: defaultdict[tuple[int, int, bool], list[str]] = defaultdict(list)
        #: The ids and new stages of those whose stage changes.
        self._stages: list[tuple[str, int]] = []
        light = some.filter(kind=Kind.WORK).values_list(*_READ, named=True)
        for number, batch in enumerate(batched(light.iterator(_BATCH), _BATCH)):
            change.progress("Routing", number * _BATCH, None)
            for card in batch:
                rule = routing.rule_for(board.routing, card.title, card.folded_labels)
                self._groups[card.route, rule, card.status in CLOSED].append(card.id)
                if (stage := ordering.stage_of(card, board)) != card.stage:
                    self._stages.append((card.id, stage))

    def best_common_rule(self) -> int:
        """The one with which most cards keep their route."""
        counts, rules = Counter[tuple[int, int]](), range(len(self._board.routing) + 1)
        for (route, rule, _), ids in self._groups.items():
            counts[route, rule] += len(ids)
        return max(rules, key=lambda common: sum(counts[routing.swapped(rule, common), rule] for rule in rules))

    def count_with_other_agents(self, before: Board) -> int:
        return sum(
            len(ids)
            for (route, rule, is_closed), ids in self._groups.items()
            if not is_closed
            and set(routing.agents_of(before, route) or ())
            != set(routing.agents_of(self._board, self._route(rule)) or ())
        )

    def store(self, leaving: Container[str] = (), *, running_too: bool = True) -> None:
        by_route: defaultdict[int, list[str]] = defaultdict(list)
        for (route, rule, _), ids in self._groups.items():
            if route != self._route(rule):
                by_route[self._route(rule)] += (one for one in ids if one not in leaving)
        stages = sorted(pair for pair in self._stages if pair[0] not in leaving)
        done, total = 0, len(stages) + sum(map(len, by_route.values()))
        self._change.look_up_by_index()
        for route, ids in by_route.items():
            # Sorted ids are written to one page of an index after another.
            for batch in batched(sorted(ids), _BATCH):
                rows.set_route(batch, route, running_too=running_too)
                self._change.progress("Moving", done := done + len(batch), total)
        for some in batched(stages, cards.BATCH):
            rows.set_stages(dict(some), running_too=running_too)
            self._change.progress("Moving", done := done + len(some), total)

    def _route(self, rule: int) -> int:
        return routing.swapped(rule, self._board.common_rule)
