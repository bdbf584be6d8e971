"""A board's order. A card's `stage` is its position or wave, and the board's `gate` is the lowest unfinished stage.

Cards at the gate may start, and so may those that have no stage. A sequential board also works one card at a time.
Reviews and answers change nothing, so they stand outside the order.
The rule is stated here for SQL (`OPEN_STAGES`), the ORM (`in_turn`) and Python (`Progress`); a property test
checks that they agree.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from math import inf
from typing import NamedTuple

from django.db.models import Q

from boards.models import UNGATED, Board, Card, Order
from boards.models.card import name_of
from core import sql

# Both are expressions over a board `b`.
UNFINISHED = """
unnest(ARRAY['backlog', 'open', 'todo', 'ready', 'in_progress', 'blocked']
       || CASE WHEN b.advance_on = 'done' THEN ARRAY['in_review'] END) AS unfinished(status)
"""
GATE = f"""
CASE WHEN b."order" <> 'priority' THEN (
    SELECT min((SELECT stage FROM boards_card WHERE board_id = b.id AND status = unfinished.status AND stage >= 0
                ORDER BY stage LIMIT 1))
    FROM {UNFINISHED}) END
"""
#: The stages whose cards may start, given a column `gate`.
OPEN_STAGES = f"array_remove(ARRAY[{UNGATED}, gate], NULL)"
_PROGRESS = f"""
SELECT b.id AS board_id, {GATE} AS gate,
       CASE WHEN b."order" = 'sequential' THEN (
           SELECT card_id FROM boards_run
           WHERE board_id = b.id AND ended_at IS NULL AND claimed_at IS NOT NULL AND kind = 'work' LIMIT 1
       ) END AS running
FROM boards_board b WHERE b.id = ANY(%(boards)s::bigint[])
"""
_AT_GATE = f"""
SELECT c.* FROM boards_board b, {UNFINISHED}, LATERAL (
    SELECT id, key, title, status, hold, claimable FROM boards_card
    WHERE board_id = b.id AND status = unfinished.status AND stage = %(gate)s::int LIMIT 1000) c
WHERE b.id = %(board)s::bigint ORDER BY c.hold = '', c.status <> 'blocked', c.key, c.id LIMIT %(most)s::int
"""


def stage_of(card: Card, board: Board) -> int:
    if board.order == Order.SEQUENTIAL:
        return card.position
    return card.wave if board.order == Order.WAVES and card.wave is not None else UNGATED


def most_at_once(order: str) -> float:
    return 1 if order == Order.SEQUENTIAL else inf


def in_turn(gates: Iterable[tuple[int, int | None]]) -> Q:
    """Matches the cards of these boards, given as (id, gate), whose stage may start."""
    by_board = dict(gates)
    return Q(board__in=list(by_board), stage=UNGATED) | at_gates(by_board.items())


def at_gates(gates: Iterable[tuple[int, int | None]]) -> Q:
    boards = defaultdict(list)
    for board_id, gate in gates:
        if gate is not None:
            boards[gate].append(board_id)
    return Q(Q(pk__in=[]), *(Q(board__in=ids, stage=gate) for gate, ids in boards.items()), _connector=Q.OR)


class Progress(NamedTuple):
    board_id: int
    gate: int | None
    #: On a sequential board, the claimed card. It may be past the gate, if an earlier card was put back meanwhile.
    running: str | None

    def is_past_gate(self, stage: int) -> bool:
        return stage != UNGATED and self.gate is not None and stage > self.gate

    def admits(self, card_id: str, stage: int) -> bool:
        return not self.is_past_gate(stage) and self.running in (None, card_id)

    def waits_for(self, past_gate: bool) -> str:
        """Names what a card that is not admitted waits for, held cards first."""
        if not past_gate:
            running = Card.objects.filter(id=self.running or "").values_list("key", "title").first()
            return f"This board runs one card at a time, and {name_of(*running) if running else 'one'} is running."
        first = sql.rows(_AT_GATE, board=self.board_id, gate=self.gate, most=4)
        names = [f"{name_of(c.key, c.title)} ({f'held: {c.hold}' if c.hold else c.status})" for c in first[:3]]
        return f"The board's order waits for {', '.join(names)}{' and more' if len(first) > 3 else ''}."


def progress_of(board_ids: Collection[int]) -> dict[int, Progress]:
    return {row.board_id: row for row in sql.typed(Progress, _PROGRESS, boards=list(board_ids))}
