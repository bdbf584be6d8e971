"""Picks cards, alike for lists, bulk operations and commands."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Case, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce

from agents.tokens import Caller
from boards import access, terms
from boards.models import Board, Card
from boards.searching import containing
from core import sql
from core.errors import Invalid, NotFound
from dispatch_queue.models import Config
from dispatch_queue.scheduler import snapshot

_RARE = 1000
# The planner is shown neither the limit nor the owner, either of which could talk it out of `card_by_label`.
_LABELLED = f"""
WITH labelled AS MATERIALIZED (
    SELECT id, owner_id FROM boards_card
    WHERE indexed_labels @> boards_indexed_labels(%(labels)s::text[]))
SELECT id FROM labelled WHERE owner_id = %(owner)s::int LIMIT {_RARE + 1}
"""
_QUICK_TO_SORT = 20_000
_COUNT = f"""
SELECT count(*) AS n FROM (
    SELECT FROM boards_board b, unnest(%(status)s::text[]) wanted,
    LATERAL (SELECT FROM boards_card WHERE board_id = b.id AND status = wanted ORDER BY stage OFFSET 0) c
    WHERE b.owner_id = %(owner)s::int AND coalesce(b.slug = %(slug)s::text, true) LIMIT {_QUICK_TO_SORT}) few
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
    if board_id := board and access.find_board(caller, board).pk:
        cards = cards.filter(board=board_id)
    elif status:
        # The index of statuses starts with the board.
        cards = cards.filter(board__in=list(access.visible(caller, Board).values_list("id", flat=True)))
    if status:
        cards = cards.filter(status__in=status)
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
        boards = snapshot.some_boards(config, [board_id]) if board_id else snapshot.boards(config)
        is_ready = snapshot.ready(config, boards)
        cards = cards.filter(is_ready if ready else ~is_ready)
        lanes = [Q(board=one.id, stage=stage, lane=lane) for one in boards for stage, lane in one.lanes]
        if ready and len(lanes) == 1:
            # The queue's index has one lane in the order of dispatch. Several must be sorted together.
            cards = cards.filter(*lanes)
    if search:
        cards = cards.filter(Q(id=search) | containing(search, "key", "title", "body"))
    return cards


def in_order(caller: Caller, **wanted: Any) -> tuple[QuerySet[Any], tuple[str, ...]]:
    """The matching cards, and the columns to list them by: oldest first, or ready ones in the order of dispatch."""
    cards, age = matching(caller, **wanted), "created_at"
    if wanted.get("status") and _are_few(caller, wanted["status"], wanted.get("board")):
        # Open cards are the newest, so going by the index of ages would read the whole history first.
        cards, age = cards.annotate(made_at=Coalesce(age, age)), "made_at"
    order: tuple[str, ...] = ("-rank", age, "id") if wanted.get("ready") else (age, "id")
    if search := wanted.get("search"):
        # A card with exactly that key leads. If there is none, the search can stop once the page is full.
        inexact = Case(When(folded_key=search.lower(), then=0), default=1)
        has_one = access.visible(caller, Card).filter(folded_key=search.lower()).exists()
        cards, order = cards.annotate(inexact=inexact if has_one else Value(1)), ("inexact", *order)
    return cards, order


def _are_few(caller: Caller, status: Sequence[str], slug: str | None) -> bool:
    return sql.row(_COUNT, owner=caller.owner_id, slug=slug or None, status=list(status)).n < _QUICK_TO_SORT


def _labelled(cards: QuerySet[Card], owner_id: int, labels: list[str]) -> QuerySet[Card]:
    """Rare labels are looked up in their index. For common ones, reading cards in order fills a page sooner."""
    cards = cards.filter(folded_labels__contains=labels)
    if all(label == "claimable" or label.startswith(terms.BLOCKED_ON) for label in labels):
        return cards
    ids = [row.id for row in sql.rows(_LABELLED, labels=labels, owner=owner_id)]
    return cards.filter(id__in=ids) if len(ids) <= _RARE else cards


def named(caller: Caller, refs: Sequence[str], board: str = "") -> QuerySet[Card]:
    """The cards with these ids or keys. Each must name exactly one."""
    cards, folded = matching(caller, board=board), [ref.lower() for ref in refs]
    # A change plans without bitmap scans, so an OR of these two would read every card.
    rows = cards.values_list("id", "folded_key", "board__slug")
    found = list(rows.filter(id__in=refs).union(rows.filter(~Q(folded_key=""), folded_key__in=folded)))
    boards: dict[str, list[str]] = {}
    for card_id, key, slug in found:
        for ref in (card_id, key):
            boards.setdefault(ref, []).append(slug)
    for ref in refs:
        if not (slugs := boards.get(ref.lower())):
            raise NotFound(f"card '{ref}'")
        if len(slugs) > 1:
            raise Invalid(
                f"'{ref}' is a key on several boards ({', '.join(sorted(slugs))}). Name the board, or use the id."
            )
    return cards.filter(id__in=[card_id for card_id, _, _ in found])


def chosen(caller: Caller, refs: Sequence[str], **wanted: Any) -> QuerySet[Card]:
    cards = matching(caller, **wanted)
    return cards & named(caller, refs, wanted.get("board", "")) if refs else cards
