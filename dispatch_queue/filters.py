"""Picks cards, alike for lists, bulk operations and commands."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q, QuerySet

from agents.tokens import Caller
from boards import access, fields
from boards.models import Board, Card
from core import sql
from core.errors import Invalid, NotFound
from dispatch_queue.models import Config
from dispatch_queue.scheduler import snapshot

_RARE = 1000
# The planner is shown neither the limit nor the owner, either of which could talk it out of `card_by_label`.
_LABELLED = f"""
WITH labelled AS MATERIALIZED (
    SELECT id, owner_id FROM boards_card
    WHERE boards_indexed_labels(folded_labels) @> boards_indexed_labels(%(labels)s::text[]))
SELECT id FROM labelled WHERE owner_id = %(owner)s::int LIMIT {_RARE + 1}
"""


def matching(
    caller: Caller,
    *,
    board: str = "",
    status: Sequence[str] = (),
    label: Sequence[str] = (),
    assignee: str | None = None,
    hold: Sequence[str] = (),
    key: str = "",
    ready: bool | None = None,
    search: str = "",
) -> QuerySet[Card]:
    """Cards with any of the statuses and holds, and all of the labels."""
    cards = access.visible(caller, Card)
    if board:
        cards = cards.filter(board=access.find_board(caller, board).pk)
    if status:
        # The index of statuses starts with the board.
        boards = list(access.visible(caller, Board).values_list("id", flat=True))
        cards = cards.filter(board__in=boards, status__in=status)
    if label:
        cards = _labelled(cards, caller.owner_id, [one.lower() for one in label])
    if assignee is not None:
        cards = cards.filter(assignee=access.assignee_id(caller.owner_id, assignee))
    if hold:
        cards = cards.filter(hold__in=hold)
    if key:
        cards = cards.filter(folded_key=key.lower())
    if ready is not None:
        config = Config.of(caller.owner_id)
        is_ready = snapshot.ready(config, snapshot.boards(config))
        cards = cards.filter(is_ready if ready else ~is_ready)
    if search:
        cards = cards.filter(
            Q(id=search) | Q(key__icontains=search) | Q(title__icontains=search) | Q(body__icontains=search)
        )
    return cards


def _labelled(cards: QuerySet[Card], owner_id: int, labels: list[str]) -> QuerySet[Card]:
    """Rare labels are looked up in their index. For common ones, reading cards in order fills a page sooner."""
    cards = cards.filter(folded_labels__contains=labels)
    if all(label == "claimable" or label.startswith(fields.BLOCKED_ON) for label in labels):
        return cards
    ids = [row.id for row in sql.rows(_LABELLED, labels=labels, owner=owner_id)]
    return cards.filter(id__in=ids) if len(ids) <= _RARE else cards


def named(caller: Caller, refs: Sequence[str], board: str = "") -> QuerySet[Card]:
    """The cards with these ids or keys. Each must name exactly one."""
    cards, folded = matching(caller, board=board), [ref.lower() for ref in refs]
    cards = cards.filter(Q(id__in=refs) | Q(folded_key__in=folded) & ~Q(folded_key=""))
    boards: dict[str, list[str]] = {}
    for card_id, key, slug in cards.values_list("id", "folded_key", "board__slug"):
        for ref in (card_id, key):
            boards.setdefault(ref, []).append(slug)
    for ref in refs:
        if not (found := boards.get(ref.lower())):
            raise NotFound(f"card '{ref}'")
        if len(found) > 1:
            raise Invalid(
                f"'{ref}' is a key on several boards ({', '.join(sorted(found))}). Name the board, or use the id."
            )
    return cards


def chosen(caller: Caller, refs: Sequence[str], **wanted: Any) -> QuerySet[Card]:
    cards = matching(caller, **wanted)
    return cards & named(caller, refs, wanted.get("board", "")) if refs else cards
