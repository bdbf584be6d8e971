"""Leases and offers run only while agents can reach the instance.

Each web process notes once a second that it is up and has a database. Nothing expires later than the latest note, and
the first note after a gap moves every live run's deadline by the length of the gap. A result cannot reach a board that
a long job has locked, so each note also keeps the leases there from running out.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta

from django.db import Error
from django.utils import timezone

from core import sql, threads
from core.change import LOCKED_BOARDS

#: SQL for the time by which runs have expired. Without a web process there is no note, and it is `now`.
EXPIRED_BY = "least(%(now)s::timestamptz, (SELECT reachable_at FROM boards_uptime WHERE id))"

_NOTE_SECONDS = 1.0
_SHORTEST_OUTAGE = timedelta(seconds=2)
# A client that has been backing off may take this long to call again.
_TIME_TO_RETURN = timedelta(seconds=30)

# A run that is locked is being renewed or ended. A lost note only lengthens the next gap, so none is synced.
_NOTE = """
WITH earlier AS (
    SELECT reachable_at AS at FROM boards_uptime WHERE id FOR UPDATE
), extended AS (
    UPDATE boards_run SET expires_at = greatest(
        expires_at + (%(now)s - (SELECT at FROM earlier)),
        %(now)s + least(%(grace)s::interval, lease_seconds * interval '1 second'))
    WHERE id = ANY(ARRAY(
        SELECT id FROM boards_run
        WHERE ended_at IS NULL AND (SELECT at FROM earlier) < %(now)s::timestamptz - %(outage)s::interval
          AND expires_at > (SELECT at FROM earlier) FOR NO KEY UPDATE SKIP LOCKED))
)
INSERT INTO boards_uptime VALUES (true, greatest(%(now)s, (SELECT at FROM earlier)))
ON CONFLICT (id) DO UPDATE SET reachable_at = excluded.reachable_at
RETURNING set_config('synchronous_commit', 'off', true) AS unsynced
"""
_KEEP_LEASES = f"""
UPDATE boards_run SET expires_at = %(until)s WHERE id = ANY(ARRAY(
    SELECT id FROM boards_run WHERE ended_at IS NULL AND expires_at < %(until)s AND board_id = ANY({LOCKED_BOARDS})
    FOR NO KEY UPDATE SKIP LOCKED))
"""


def note() -> None:
    now = timezone.now()
    sql.execute(_KEEP_LEASES, until=now + _TIME_TO_RETURN)
    sql.execute(_NOTE, now=now, outage=_SHORTEST_OUTAGE, grace=_TIME_TO_RETURN)


async def keep_noting() -> None:
    while True:
        with suppress(Error):
            await threads.api.run(note)
        await asyncio.sleep(_NOTE_SECONDS)
