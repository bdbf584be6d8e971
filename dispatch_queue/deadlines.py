"""Everything that happens because time passed. Each deadline is a column, so none is lost with Redis or a process."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from django.dispatch import Signal

from boards.lifecycle import answers, retries, uptime
from core import sql, wakes
from core.change import Change
from dispatch_queue.models import Config
from dispatch_queue.scheduler.snapshot import PICK_UP

#: Apps above this one add their own deadlines: a function from the time to the owners that are due...
sources: list[Callable[[datetime], Iterable[int]]] = []
#: ...and a receiver of this, which is sent with `change`.
acting = Signal()

_BATCH = 5000
# An unseen offer is looked at again for a few ticks: its wake may have been lost, or its agent may have gone.
_SECOND_LOOK = timedelta(seconds=3)
_NEGLECTED = "ended_at IS NULL AND NOT seen AND started_at BETWEEN %(neglected_from)s AND %(neglected_to)s"

# Half a tick of slack keeps a poll from slipping to the tick after the one it is due at.
_DUE = f"""
SELECT owner_id FROM boards_run WHERE ended_at IS NULL AND expires_at <= {uptime.EXPIRED_BY} OR {_NEGLECTED}
UNION SELECT owner_id FROM boards_card WHERE due_at <= %(now)s OR reserved_until <= %(now)s
UNION SELECT owner_id FROM boards_card WHERE {answers.TOO_LATE}
UNION SELECT owner_id FROM agents_agent WHERE resumes_at <= %(now)s
UNION SELECT owner_id FROM dispatch_queue_config k
WHERE (enabled OR notify_url <> '') AND (SELECT is_active FROM auth_user WHERE id = k.owner_id) AND (
    coalesce(polled_at + (poll_seconds - 0.5) * interval '1 second' <= %(now)s, true)
    OR ageing_seconds IS NOT NULL AND (
        SELECT created_at FROM boards_card WHERE owner_id = k.owner_id
        AND created_at > coalesce(aged_until, '-infinity')
        ORDER BY created_at LIMIT 1) <= %(now)s - ageing_seconds * interval '1 second')
"""
# One statement cannot update a row twice, so a card that is both due and reserved loses its reservation a tick later.
_ACT = f"""
WITH polled AS (
    UPDATE dispatch_queue_config SET polled_at = %(now)s WHERE owner_id = %(owner)s::int
), cards AS (
    UPDATE boards_card SET due_at = NULL WHERE id = ANY(ARRAY(
        SELECT id FROM boards_card WHERE due_at <= %(now)s AND owner_id + 0 = %(owner)s::int
        AND board_id <> ALL(%(busy)s::bigint[]) LIMIT {_BATCH}))
), reserved AS (
    UPDATE boards_card SET reservation = '', reserved_until = NULL WHERE id = ANY(ARRAY(
        SELECT id FROM boards_card WHERE reserved_until <= %(now)s AND owner_id + 0 = %(owner)s::int
        AND board_id <> ALL(%(busy)s::bigint[]) AND coalesce(due_at > %(now)s, true) LIMIT {_BATCH}))
), agents AS (
    UPDATE agents_agent SET
        paused_by = CASE WHEN paused_until <= %(now)s THEN '' ELSE paused_by END,
        pause_reason = CASE WHEN paused_until <= %(now)s THEN '' ELSE pause_reason END,
        blocked = blocked AND coalesce(paused_until > %(now)s, true),
        paused_until = CASE WHEN paused_until > %(now)s THEN paused_until END,
        silent = silent AND coalesce(silent_until > %(now)s, true),
        silent_until = CASE WHEN silent_until > %(now)s THEN silent_until END,
        tripped_until = CASE WHEN tripped_until > %(now)s THEN tripped_until END
    WHERE resumes_at <= %(now)s AND owner_id = %(owner)s::int
)
SELECT DISTINCT agent_id FROM boards_run WHERE {_NEGLECTED} AND owner_id = %(owner)s::int
"""
# `aged_until` records how far ageing has come, so each card is looked at only once. That is why closed cards are
# marked too: they may be reopened later.
_AGE = f"""
WITH aged AS (
    SELECT id, created_at FROM boards_card WHERE owner_id = %(owner)s::int
    AND created_at > coalesce(%(since)s::timestamptz, '-infinity') AND created_at <= %(until)s
    ORDER BY created_at FETCH FIRST {_BATCH} ROWS WITH TIES
), marked AS (
    UPDATE boards_card SET overdue = true WHERE id = ANY(ARRAY(SELECT id FROM aged))
)
UPDATE dispatch_queue_config SET aged_until = coalesce((SELECT max(created_at) FROM aged), aged_until)
WHERE owner_id = %(owner)s::int
"""


def _times(now: datetime) -> dict[str, datetime]:
    return {"now": now, "neglected_from": now - PICK_UP - _SECOND_LOOK, "neglected_to": now - PICK_UP}


def owners_due(now: datetime) -> list[int]:
    """The owners with a deadline that has passed, or a poll that is due."""
    due = {row.owner_id for row in sql.rows(_DUE, **_times(now))}
    return list(due.union(*(source(now) for source in sources)))


def act(change: Change, config: Config) -> None:
    retries.expire(change, config)
    answers.pass_on_late(change)
    acting.send(Change, change=change)
    neglecting = sql.rows(_ACT, owner=change.owner_id, busy=list(change.busy_boards), **_times(change.now))
    change.wake_keys.update(wakes.agent_key(row.agent_id) for row in neglecting)
    if config.ageing_seconds and not change.beside_job:
        until = change.now - timedelta(seconds=config.ageing_seconds)
        sql.execute(_AGE, owner=change.owner_id, since=config.aged_until, until=until)
