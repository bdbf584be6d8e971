"""Refuses a change that leaves unfinished cards waiting for ever, and withdraws the offers that it made stale."""

from collections import defaultdict
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from boards.lifecycle import cross_board, dependencies, families, runs
from boards.models import UNGATED, Board, Card, Order
from boards.models.card import CLOSED_SQL
from core import sql
from core.change import Change, OwnerBusy
from core.errors import Conflict

# Past this many changed cards, reading the whole board is quicker than walking out from each.
_WALK_LIMIT = 200
_OPEN = f"status NOT IN {CLOSED_SQL}"

# Look-ups, not joins: statistics know nothing of a board that this change filled, and would pair every two cards.
_ALL_EDGES = f"""
SELECT c.id, c.stage, p.id AS blocker, p.stage AS blocker_stage
FROM boards_card c,
     LATERAL (SELECT blocker_id FROM boards_dependency WHERE card_id = c.id AND from_board IS NULL OFFSET 0) d,
     LATERAL (SELECT id, stage, position, status FROM boards_card WHERE id = d.blocker_id LIMIT 1) p
WHERE c.board_id = %(board)s::bigint AND c.{_OPEN} AND p.{_OPEN}
"""
# Where every card waits only for earlier ones, there can be neither a cycle nor a clash with the order.
_ANY_BACKWARD = f"SELECT EXISTS ({_ALL_EDGES} AND (p.position >= c.position OR p.stage > c.stage)) AS found"
# A new cycle lies among the changed cards' dependents. A clash with the order can also reach up through ungated cards.
_NEARBY_EDGES = f"""
WITH RECURSIVE below(id) AS (
    SELECT unnest(%(ids)s::text[]) COLLATE "C"
    UNION SELECT d.card_id FROM below,
        LATERAL (SELECT card_id FROM boards_dependency WHERE blocker_id = below.id OFFSET 0) d
    WHERE (SELECT {_OPEN} FROM boards_card WHERE id = d.card_id)
), above(id) AS (
    SELECT unnest(%(ids)s::text[]) COLLATE "C" WHERE %(ordered)s
    UNION SELECT d.blocker_id FROM above,
        LATERAL (SELECT blocker_id FROM boards_dependency WHERE card_id = above.id OFFSET 0) d
    WHERE (SELECT {_OPEN} AND stage < 0 FROM boards_card WHERE id = d.blocker_id)
)
SELECT c.id, c.stage, p.id AS blocker, p.stage AS blocker_stage
FROM (SELECT id FROM below UNION SELECT id FROM above) near,
     LATERAL (SELECT id, board_id, stage, status FROM boards_card WHERE id = near.id LIMIT 1) c,
     LATERAL (SELECT blocker_id FROM boards_dependency WHERE card_id = c.id AND from_board IS NULL OFFSET 0) d,
     LATERAL (SELECT id, stage, status FROM boards_card WHERE id = d.blocker_id LIMIT 1) p
WHERE c.board_id + 0 = %(board)s::bigint AND c.{_OPEN} AND p.{_OPEN}
"""
_WAITED_FOR = f"""
SELECT EXISTS (SELECT FROM boards_card c WHERE id = ANY(%(ids)s::text[]) AND (
    stage <> {UNGATED} OR (SELECT true FROM boards_dependency WHERE blocker_id = c.id LIMIT 1))) AS found
"""


@dataclass
class DeferredChecks:
    """What a change has left to do on one board. It runs last, as a batch may pass through forbidden states."""

    change: Change
    board: Board
    recount: set[str] = field(default_factory=set)
    #: Cards whose dependents need a recount.
    opened_or_closed: set[str] = field(default_factory=set)
    #: Cards that gained a blocker, changed stage or were reopened.
    suspects: set[str] = field(default_factory=set)
    whole_board: bool = False
    #: Whether a card has a new position or wave.
    moved: bool = False

    def __call__(self) -> None:
        if self.change.busy_boards and dependencies.linked_boards([self.board.pk]) & self.change.busy_boards.keys():
            raise OwnerBusy
        dependencies.recount(self.recount | dependencies.dependents(self.opened_or_closed))
        if self.moved or self.whole_board:
            self.suspects |= families.keep_subtasks_in_place(self.board)
        self.refuse_cycles()
        runs.withdraw_stale_offers(self.change, self.board)

    def refuse_cycles(self) -> None:
        if self.whole_board or len(self.suspects) > _WALK_LIMIT:
            if sql.row(_ANY_BACKWARD, board=self.board.pk).found:
                _check(self.board, sql.rows(_ALL_EDGES, board=self.board.pk))
        elif self.suspects:
            ordered = self.board.order != Order.PRIORITY
            _check(self.board, sql.rows(_NEARBY_EDGES, board=self.board.pk, ids=list(self.suspects), ordered=ordered))
        if self.board.waits_elsewhere and (self.whole_board or self._any_suspect_is_waited_for()):
            cross_board.check(self.board)

    def _any_suspect_is_waited_for(self) -> bool:
        """No other card can lie on a cycle. Most new cards are spared the check across boards by this."""
        return bool(self.suspects) and sql.row(_WAITED_FOR, ids=list(self.suspects)).found


def deferred_checks(change: Change, board: Board) -> DeferredChecks:
    found = change.before_commit(("board", board.pk), DeferredChecks(change, board))
    found.board = board
    return found


def _check(board: Board, edges: list[Any]) -> None:
    blockers: defaultdict[str, list[str]] = defaultdict(list)
    stages: dict[str, int] = {}
    for card, stage, blocker, blocker_stage in edges:
        blockers[card].append(blocker)
        stages[card], stages[blocker] = stage, blocker_stage
    try:
        blockers_first = list(TopologicalSorter(blockers).static_order())
    except CycleError as error:
        raise cross_board.cycle_refusal(_refs(error.args[1][::-1])) from None
    if board.order == Order.PRIORITY:
        return
    # For each card, the latest-staged card that must finish for it to.
    latest: dict[str, str] = {}
    for card in blockers_first:
        last = max((latest[blocker] for blocker in blockers[card]), key=stages.__getitem__, default=card)
        if UNGATED != stages[card] < stages[last]:
            first, second = _refs([card, last])
            raise Conflict(
                "cycle",
                f"{first} would wait for {second}, which the {board.order} order runs after it: "
                f"{first} → {second} → {first}.",
                cycle=[first, second, first],
            )
        latest[card] = last if stages[card] == UNGATED else card


def _refs(card_ids: list[str]) -> list[str]:
    keys = dict(Card.objects.filter(id__in=card_ids).values_list("id", "key"))
    return [keys[card_id] or card_id for card_id in card_ids]
