"""What a change to a card means for its subtasks, for the card that answers its question, or for the one that asked."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q

from boards.models import CLOSED, HANDED_IN, Board, Card, Hold, Kind
from core import limits, sql

_WITH_PARENT = {"hold": Hold.MANUAL.value, "hold_reason": "The card that it is a subtask of is held."}

_RELATED = """
SELECT id FROM boards_card WHERE id = ANY(%(ids)s::text[]) AND (subtasks > 0 OR asked_of <> '' OR answer_by IS NOT NULL)
"""
_REALIGN = """
UPDATE boards_card c SET (position, wave, stage) = (
    SELECT position, wave, stage FROM boards_card WHERE id = c.parent_id)
WHERE id = ANY(ARRAY(
    SELECT id FROM (SELECT * FROM boards_card WHERE parent_id IS NOT NULL OFFSET 0) child
    WHERE board_id = %(board)s::bigint AND kind = 'work' AND depth = %(depth)s::int AND NOT EXISTS (
        SELECT FROM boards_card WHERE id = child.parent_id
        AND position = child.position AND wave IS NOT DISTINCT FROM child.wave OFFSET 0)))
RETURNING id
"""


def related(card_ids: list[str]) -> list[Card]:
    """Those of these cards whose changes can call for follow-ups."""
    return list(Card.objects.filter(id__in=[row.id for row in sql.rows(_RELATED, ids=card_ids)]))


def follow_ups(
    cards: Sequence[Card], *, no_longer_asking: Sequence[str] = (), deleted: bool = False
) -> list[tuple[Card, dict[str, Any]]]:
    """Returns the edits that these cards, as they now are, call for in their relatives."""
    over = [card for card in cards if (card.subtasks or card.asked_of) and (deleted or card.status in CLOSED)]
    stopped = [card for card in cards if card.answer_by and (deleted or card.hold or card.status in HANDED_IN)]
    unanswered = [card.parent_id for card in stopped]
    if not (over or unanswered or no_longer_asking):
        return []
    unwanted = Card.objects.filter(Q(parent__in=over) | Q(parent__in=no_longer_asking, kind=Kind.ANSWER))
    askers = Card.objects.filter(id__in=unanswered).exclude(asked_of="")
    # Once it has stopped, such a card has no say in its parent's later questions.
    Card.objects.filter(id__in=[card.id for card in stopped]).update(answer_by=None)
    return [
        *((card, {"status": "cancelled", "answer_by": None}) for card in unwanted.exclude(status__in=HANDED_IN)),
        *((card, {"asked_of": ""}) for card in askers),
    ]


def follow_holds(cards: Sequence[Card]) -> list[tuple[Card, dict[str, Any]]]:
    """Subtasks do their parent's work, so they stop and go on with it. These cards' holds have just changed."""
    if not (is_held := {card.id: bool(card.hold) for card in cards if card.subtasks}):
        return []
    to_hold = Q(parent__in=[one for one in is_held if is_held[one]], hold="") & ~Q(status__in=HANDED_IN)
    to_lift = Q(parent__in=[one for one in is_held if not is_held[one]], **_WITH_PARENT)
    subtasks = Card.objects.filter(to_hold | to_lift, kind=Kind.WORK)
    return [(card, dict.fromkeys(_WITH_PARENT, "") if card.hold else _WITH_PARENT) for card in subtasks]


def keep_subtasks_in_place(board: Board) -> set[str]:
    """Subtasks have their parent's place in the order, wherever it moves. Returns those that had to follow."""
    depths = range(1, limits.SPLIT_DEPTH + 1)
    return {row.id for depth in depths for row in sql.rows(_REALIGN, board=board.pk, depth=depth)}
