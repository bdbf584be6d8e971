"""What a project reads: its linked projects, the questions put to it, and the outcomes of its own.

Marking an outcome as reported is one statement on its row, so that of racing calls exactly one gets it.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from bus import framing, identity, keys
from bus.identity import Speaker
from bus.lifecycle.questions import LINKED
from bus.models import Status, heard_lately
from core import sql, wakes

Json = dict[str, Any]

#: For this long, a new outcome is left to an `ask_agent` that waits for it. After that, the call is taken to be gone.
HEAD_START = timedelta(seconds=1)
# Clients cut a result that is too long for their model, and an outcome in the part cut off would be lost.
_MOST_ROWS = 50
_MOST_BYTES = 12_000
_FRAME_BYTES = 350

_OPEN = "bus_question WHERE target_id = %(board)s::bigint AND ended_at IS NULL AND expires_at > %(now)s"
_PROJECTS = f"""
WITH waiting AS MATERIALIZED (SELECT asker_id, count(*) FROM {_OPEN} GROUP BY asker_id)
SELECT b.slug, b.name, p.last_seen, coalesce(w.count, 0) AS waiting
FROM {LINKED} LEFT JOIN waiting w ON w.asker_id = b.id ORDER BY b.slug
"""
# What a card asked is for that card's runs alone, and what a session asked is for sessions.
_UNREPORTED = """bus_question WHERE asker_id = %(board)s::bigint AND ended_at IS NOT NULL AND reported_at IS NULL
AND asking_card || '' = %(card)s"""
_AWAITED = "awaited_until > %(now)s AND ended_at > %(since)s"
_OUTCOME = "id, to_project, status, answered_by, answer, reason"


def _page(columns: str, source: str, text: str, order: str, lock: str = "") -> str:
    """The rows that fit in one result, each with whether any were left out."""
    return f"""
    SELECT *, count(*) OVER () < found AS more FROM (
        SELECT *, row_number() OVER w AS place, count(*) OVER () AS found,
               sum(octet_length({text}) + {_FRAME_BYTES}) OVER w AS bytes
        FROM (SELECT {columns} FROM {source} ORDER BY {order} LIMIT {_MOST_ROWS + 1} {lock}) head
        WINDOW w AS (ORDER BY {order} ROWS UNBOUNDED PRECEDING)
    ) sized WHERE place = 1 OR place <= {_MOST_ROWS} AND bytes <= {_MOST_BYTES} ORDER BY place
    """


_QUESTIONS = _page("id, from_project, asked_at, question, taken_at", _OPEN, "question", "asked_at")
_FREE = f"{_UNREPORTED} AND NOT ({_AWAITED})"
_TAKE_ALL = f"""
WITH page AS ({_page(f"{_OUTCOME}, ended_at", _FREE, "answer", "ended_at", "FOR NO KEY UPDATE SKIP LOCKED")}),
marked AS (UPDATE bus_question SET reported_at = %(now)s WHERE id = ANY(ARRAY(SELECT id FROM page)))
SELECT * FROM page ORDER BY place
"""
# With EXISTS, the planner may bet on an early match and read the whole table.
_PEEK = f"""
SELECT (SELECT true FROM {_OPEN} ORDER BY asked_at LIMIT 1) AS questions,
       (SELECT true FROM {_UNREPORTED} ORDER BY ended_at LIMIT 1) AS outcomes,
       (SELECT true FROM {_UNREPORTED} AND {_AWAITED} ORDER BY ended_at LIMIT 1) AS awaited
"""
_REPORTED = "bus_question WHERE asker_id = %(board)s::bigint AND reported_at > %(since)s"
_REPLAY = _page(f"{_OUTCOME}, reported_at", _REPORTED, "answer", "reported_at DESC")
_REPLAY_FOR = timedelta(hours=24)
# The outer query sees the row as it was before the update, whether this call's update or a racing one's.
_TAKE_ONE = f"""
WITH marked AS (
    UPDATE bus_question SET reported_at = %(now)s
    WHERE id = %(id)s AND status <> 'pending' AND reported_at IS NULL RETURNING id
)
SELECT {_OUTCOME}, EXISTS (SELECT FROM marked) AS taken FROM bus_question WHERE id = %(id)s
"""
_MARK_TAKEN = """
UPDATE bus_question SET taken_at = %(now)s
WHERE id = ANY(ARRAY(SELECT id FROM bus_question WHERE id = ANY(%(ids)s::text[]) FOR NO KEY UPDATE SKIP LOCKED))
"""
_PUT_BACK = "UPDATE bus_question SET reported_at = NULL, awaited_until = %(now)s WHERE id = ANY(%(ids)s::text[])"
_PENDING = f"""
SELECT (SELECT count(*) FROM {_OPEN}) AS count, (SELECT count(*) FROM {_FREE}) AS answers,
       greatest((SELECT max(asked_at) FROM {_OPEN}), (SELECT max(ended_at) FROM {_FREE})) AS latest
"""


@dataclass(frozen=True, slots=True)
class Look:
    """What one look at the database found."""

    #: The tool's result, should the call end here.
    result: Json
    #: Whether there is no reason to wait on.
    final: bool
    #: The outcomes that this look marked as reported.
    taken: tuple[str, ...] = ()
    #: Whether it stood back for an `ask_agent` that is about to take an outcome.
    gave_way: bool = False


def list_projects(speaker: Speaker) -> Json:
    identity.confirm(speaker)
    now = timezone.now()
    projects = [
        {
            "project_id": row.slug,
            "name": framing.one_line(row.name or row.slug),
            "connected": heard_lately(row.last_seen, now),
            "open_questions_for_you": row.waiting,
            "last_seen": row.last_seen,
        }
        for row in sql.rows(_PROJECTS, board=speaker.board_id, now=now)
    ]
    return {"count": len(projects), "projects": projects}


def pending(speaker: Speaker) -> Json:
    """Counts only, and reports nothing. `latest` tells a hook whether there is anything new."""
    return sql.dicts(_PENDING, **_params(speaker, timezone.now()))[0]


def still_pending(question_id: str) -> Json:
    return {"status": Status.PENDING.value, "question_id": question_id}


def take_outcome(speaker: Speaker, question_id: str) -> Look:
    identity.confirm(speaker)
    row = sql.row(_TAKE_ONE, id=question_id, now=timezone.now())
    if row.taken:
        return Look(_outcome(row), final=True, taken=(question_id,))
    if row.status == Status.PENDING:
        return Look(still_pending(question_id), final=False)
    note = "Another call of this project was given the outcome. check_messages with replay shows it again."
    return Look(still_pending(question_id) | {"note": note}, final=True)


def take_messages(speaker: Speaker, replay: bool, give_way: bool) -> Look:
    identity.confirm(speaker)
    now = timezone.now()
    params = _params(speaker, now)
    there_are = sql.row(_PEEK, **params)
    if give_way and there_are.awaited:
        return Look({}, final=False, gave_way=True)
    questions = sql.rows(_QUESTIONS, **params) if there_are.questions else []
    if not speaker.run and (unread := [row.id for row in questions if not row.taken_at]):
        sql.execute(_MARK_TAKEN, ids=unread, now=now)
    again = sql.rows(_REPLAY, board=speaker.board_id, since=now - _REPLAY_FOR) if replay else []
    # Last, so that no failure can come between marking the outcomes and returning them.
    new = sql.rows(_TAKE_ALL, **params) if there_are.outcomes else []
    outcomes = {row.id: _outcome(row) for row in (*reversed(again), *new)}
    result = {
        "open_questions": [_question(row) for row in questions],
        "answers": list(outcomes.values()),
        "more": any(rows[0].more for rows in (questions, new) if rows),
    }
    return Look(result, final=bool(questions or outcomes), taken=tuple(row.id for row in new))


def put_back(speaker: Speaker, question_ids: tuple[str, ...]) -> None:
    """For outcomes that were taken for a caller who then turned out to have hung up."""
    sql.execute(_PUT_BACK, ids=list(question_ids), now=timezone.now())
    wakes.publish([keys.project(speaker.board_id)])


def _params(speaker: Speaker, now: datetime) -> Json:
    return {"board": speaker.board_id, "card": speaker.card, "now": now, "since": now - HEAD_START}


def _question(row: Any) -> Json:
    return {
        "question_id": row.id,
        "from_project": row.from_project,
        "asked_at": row.asked_at,
        "question": framing.fenced(row.question),
    }


def _outcome(row: Any) -> Json:
    outcome = {"question_id": row.id, "project": row.to_project, "status": row.status}
    if row.status == Status.ANSWERED:
        return outcome | {"answered_by": framing.one_line(row.answered_by), "answer": framing.fenced(row.answer)}
    return outcome | {"answered_by": None, "answer": None, "reason": framing.one_line(row.reason)}
