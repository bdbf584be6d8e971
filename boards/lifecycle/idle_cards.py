"""The cards that a long change may rewrite before it locks their board, while agents go on with the others.

Their rows stay locked until it commits, so to everyone else it happens later, all at once. A change that needs such a
row waits. Passes and results serve many agents together, so they first ask what is locked, and leave that for later.
"""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import Q

from boards.lifecycle import locking
from boards.models import HANDED_IN, Kind
from boards.terms import WAITING
from core import sql
from core.change import Change

_LONGEST_JOB = timedelta(hours=1)
# The cards that run, the first of each lane, the first that are still blocked, and those that wait for any of these.
_NEEDED_SOON = f"""
WITH running AS (
    SELECT card_id AS id FROM boards_run WHERE board_id = ANY(%(boards)s::bigint[]) AND ended_at IS NULL
), ready AS (
    SELECT id FROM boards_card WHERE board_id = ANY(%(boards)s::bigint[]) AND candidate AND NOT offered
    ORDER BY row_number() OVER (PARTITION BY board_id, stage < 0, lane ORDER BY stage, rank DESC, created_at)
    LIMIT %(most)s::int
), blocked AS (
    SELECT id FROM boards_card
    WHERE board_id = ANY(%(boards)s::bigint[]) AND status IN {WAITING} AND hold = '' AND open_blockers > 0
    ORDER BY stage, rank DESC, created_at LIMIT %(most)s::int
), first AS (SELECT id FROM running UNION ALL SELECT id FROM blocked UNION ALL SELECT id FROM ready)
SELECT id FROM first UNION (
    SELECT card_id FROM first, LATERAL (
        SELECT card_id FROM boards_dependency WHERE blocker_id = first.id LIMIT %(most)s::int) waiting
    LIMIT 4 * %(most)s::int)
"""
_LOCKED = """
SELECT id, board_id FROM boards_card c WHERE id = ANY(%(ids)s::text[])
AND (SELECT id FROM boards_card WHERE id = c.id FOR NO KEY UPDATE SKIP LOCKED) IS NULL
"""
_HOLDING_UP = """
SELECT id FROM unnest(%(ids)s::text[]) closing(id) WHERE (
    SELECT true FROM boards_dependency d WHERE blocker_id = closing.id COLLATE "C"
    AND (SELECT id FROM boards_card WHERE id = d.card_id FOR NO KEY UPDATE SKIP LOCKED) IS NULL LIMIT 1)
"""


def on(change: Change, board_ids: Collection[int]) -> Q:
    """Matches the cards of these boards that are tied to no run or relative, and that dispatch will not need soon."""
    needed = [row.id for row in sql.rows(_NEEDED_SOON, boards=list(board_ids), most=locking.FEW // 2 + 1)]
    untied = Q(offered=False, awaits_reviewer=False, parent=None, subtasks=0, asked_of="", kind=Kind.WORK)
    # A claim that has ended may yet bring its result, or be resumed.
    unclaimed = (Q(last_run="") & ~Q(status="in_progress")) | Q(status__in=HANDED_IN)
    has_deadline = Q(due_at__lt=change.now + _LONGEST_JOB) | Q(reserved_until__isnull=False)
    return untied & unclaimed & ~has_deadline & ~Q(id__in=needed)


def boards_locking(card_ids: list[str]) -> set[int]:
    """The boards of those cards whose rows a long change has locked."""
    return {row.board_id for row in sql.rows(_LOCKED, ids=card_ids)}


def held_up(card_ids: list[str]) -> set[str]:
    """Those that cannot close yet, since a long change has locked a card that waits for them."""
    return {row.id for row in sql.rows(_HOLDING_UP, ids=card_ids)}
