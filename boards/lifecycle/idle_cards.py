"""The cards that a long change may rewrite before it locks their board, while agents go on with the others.

Their rows stay locked until it commits, so to everyone else it happens later, all at once. A change that needs such a
row waits. Passes and results serve many agents together, so they first ask what is locked, and leave that for later.
"""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta
from heapq import heappop, heappush

from django.db.models import Q

from boards.lifecycle import locking
from boards.models import HANDED_IN, Kind
from core import sql
from core.change import Change

_LONGEST_JOB = timedelta(hours=1)
_IN_LINE = "stage, -rank AS place, created_at, id, open_blockers"
# The cards that run, and then the first of each lane, the second of each, and so on.
_FIRST = f"""
(SELECT {_IN_LINE} FROM boards_card WHERE id = ANY(ARRAY(
    SELECT card_id FROM boards_run WHERE board_id = ANY(%(boards)s::bigint[]) AND ended_at IS NULL)))
UNION ALL
(SELECT {_IN_LINE} FROM boards_card WHERE board_id = ANY(%(boards)s::bigint[]) AND candidate AND NOT offered
 ORDER BY row_number() OVER (PARTITION BY board_id, stage < 0, lane ORDER BY stage, rank DESC, created_at)
 LIMIT %(most)s::int)
"""
_WAITING = f"""
SELECT c.* FROM unnest(%(ids)s::text[]) blocker,
    LATERAL (SELECT card_id FROM boards_dependency WHERE blocker_id = blocker COLLATE "C" LIMIT %(most)s::int) d,
    LATERAL (SELECT {_IN_LINE} FROM boards_card WHERE id = d.card_id LIMIT 1) c
LIMIT 3 * %(most)s::int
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
    untied = Q(offered=False, awaits_reviewer=False, parent=None, subtasks=0, asked_of="", kind=Kind.WORK)
    # A claim that has ended may yet bring its result, or be resumed.
    unclaimed = (Q(last_run="") & ~Q(status="in_progress")) | Q(status__in=HANDED_IN)
    has_deadline = Q(due_at__lt=change.now + _LONGEST_JOB) | Q(reserved_until__isnull=False)
    # One that is made or changed while this looks may be the very next.
    settled = Q(updated_at__lte=change.now)
    return untied & unclaimed & settled & ~has_deadline & ~Q(id__in=_needed_soon(board_ids))


def _needed_soon(board_ids: Collection[int]) -> set[str]:
    """Plays dispatch forward. A card that closes writes to those that wait for it, and may make them the next."""
    most = locking.FEW // 2 + 1
    queue = sorted(sql.rows(_FIRST, boards=list(board_ids), most=most))
    needed = {card.id for card in (*queue, *sql.rows(_WAITING, ids=[card.id for card in queue], most=most))}
    closed_blockers: Counter[str] = Counter()
    for _ in range(most):
        if not queue or len(needed) > 8 * most:
            break
        for card in sql.rows(_WAITING, ids=[heappop(queue).id], most=most):
            needed.add(card.id)
            closed_blockers[card.id] += 1
            if closed_blockers[card.id] == card.open_blockers:
                heappush(queue, card)
    return needed


def locked(change: Change, card_ids: list[str]) -> dict[str, int]:
    """Those whose rows a long change has locked, with their boards.

    PostgreSQL keeps the lock on a row that stopped being idle just as it was taken, so even a running card may be one.
    """
    return dict(sql.rows(_LOCKED, ids=card_ids)) if change.beside_job and card_ids else {}


def held_up(change: Change, card_ids: list[str]) -> set[str]:
    """Those that cannot close yet, since a long change has locked them, or a card that waits for them."""
    if not change.beside_job:
        return set()
    return {*locked(change, card_ids), *(row.id for row in sql.rows(_HOLDING_UP, ids=card_ids))}
