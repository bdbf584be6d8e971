"""How far a board's order has come. A card's `stage` is its position or wave; the `gate` is the lowest unfinished."""

from collections.abc import Collection
from dataclasses import dataclass

from boards.models import UNGATED, Card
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
_TURNS = f"""
SELECT b.id, {GATE} AS gate,
       CASE WHEN b."order" = 'sequential' THEN (
           SELECT card_id FROM boards_run WHERE board_id = b.id AND ended_at IS NULL AND claimed_at IS NOT NULL LIMIT 1
       ) END AS running
FROM boards_board b WHERE b.id = ANY(%(boards)s::bigint[])
"""
_AT_GATE = f"""
SELECT c.* FROM boards_board b, {UNFINISHED}, LATERAL (
    SELECT id, key, title, status, hold, claimable FROM boards_card
    WHERE board_id = b.id AND status = unfinished.status AND stage = %(gate)s::int LIMIT 1000) c
WHERE b.id = %(board)s::bigint ORDER BY c.hold = '', c.status <> 'blocked', c.key, c.id LIMIT %(most)s::int
"""


@dataclass(frozen=True)
class Turn:
    board_id: int
    gate: int | None
    #: On a sequential board, the claimed card. It may be past the gate, if an earlier card was put back meanwhile.
    running: str | None

    def is_ahead_of(self, stage: int) -> bool:
        return stage != UNGATED and self.gate is not None and stage > self.gate

    def admits(self, card_id: str, stage: int) -> bool:
        return not self.is_ahead_of(stage) and self.running in (None, card_id)

    def obstacle(self, stage: int) -> str:
        """Names what keeps a card of this stage out of turn, held cards first."""
        if not self.is_ahead_of(stage):
            key = Card.objects.filter(id=self.running or "").values_list("key", flat=True).first()
            return f"This board runs one card at a time, and {key or self.running} is running."
        first = sql.rows(_AT_GATE, board=self.board_id, gate=self.gate, most=4)
        names = [f"{card.key or card.id} ({f'held: {card.hold}' if card.hold else card.status})" for card in first[:3]]
        return f"The board's order waits for {', '.join(names)}{' and more' if len(first) > 3 else ''}."


def turns_of(board_ids: Collection[int]) -> dict[int, Turn]:
    return {row.id: Turn(*row) for row in sql.rows(_TURNS, boards=list(board_ids))}
