"""Results. Many are recorded with the same few statements as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from agents import scores
from agents.tokens import Caller
from boards.lifecycle import dependencies, runs
from boards.models import WAITING, Card, Run
from core import sql
from core.change import Change
from core.errors import Refusal

_RUNS = """
SELECT r.id, r.agent_id, r.card_id, r.outcome, r.reason, r.claimed_at, r.result <> '' OR r.cost IS NOT NULL AS reported,
       c.role, b.slug AS board, b.review,
       (SELECT true FROM boards_dependency WHERE blocker_id = r.card_id LIMIT 1) AS has_dependents
FROM boards_run r
LEFT JOIN LATERAL (SELECT role FROM boards_card WHERE id = r.card_id LIMIT 1) c ON true
LEFT JOIN LATERAL (SELECT slug, review FROM boards_board WHERE id = r.board_id LIMIT 1) b ON true
WHERE r.id = ANY(%(ids)s::text[])
"""
_COMPLETE = """
WITH runs AS (
    UPDATE boards_run SET ended_at = %(now)s, outcome = 'completed', reason = '',
        result = %(by_run)s::jsonb -> id ->> 0, cost = (%(by_run)s::jsonb -> id ->> 1)::float
    WHERE id = ANY(ARRAY(SELECT jsonb_object_keys(%(by_run)s::jsonb)))
    RETURNING card_id, agent_id, %(by_run)s::jsonb -> id ->> 2 AS status
), cards AS (
    UPDATE boards_card c SET (status, assignee_id, claimed_by_id) = (
            SELECT status, agent_id, agent_id FROM runs WHERE card_id = c.id),
        hold = '', hold_reason = '', due_at = NULL, returns_to = NULL, updated_at = %(now)s
    WHERE id = ANY(ARRAY(SELECT card_id FROM runs))
)
UPDATE agents_agent SET idle_since = %(now)s, failed_cards = '{}', trips = 0, tripped_until = NULL
WHERE id = ANY(ARRAY(SELECT agent_id FROM runs))
"""
_SPEND = """
UPDATE agents_agent SET usage_day = %(today)s,
    runs_that_day = CASE WHEN usage_day = %(today)s THEN runs_that_day ELSE 0 END,
    cost_that_day = CASE WHEN usage_day = %(today)s THEN cost_that_day ELSE 0 END
                    + (%(by_agent)s::jsonb ->> id::text)::float
WHERE id = ANY(ARRAY(SELECT jsonb_object_keys(%(by_agent)s::jsonb)::bigint))
"""


@dataclass(frozen=True, slots=True)
class Completion:
    agent: Caller
    card_id: str
    run_id: str
    result: str = ""
    cost: float | None = None


def complete(change: Change, completions: Sequence[Completion]) -> list[Refusal | None]:
    """Records results. Refusals are returned, not raised: the others commit, and so does a replaced run's result."""
    found = {run.id: run for run in sql.rows(_RUNS, ids=[one.run_id for one in completions])}
    accepted: dict[str, tuple[str, float | None, str]] = {}
    paid: dict[str, Completion] = {}
    answers: list[Refusal | None] = []
    for one in completions:
        run = found.get(one.run_id)
        refusal = None
        if run is None or not runs.belongs(run, one.agent, one.card_id) or run.claimed_at is None:
            refusal = runs.refusal_for(run, one.agent, one.card_id, one.run_id)
        elif run.id in accepted or run.outcome == "completed":
            pass
        elif not run.outcome or _reopen_for_late_result(change, run):
            status = "in_review" if run.review else "done"
            accepted[run.id] = (one.result, one.cost, status)
            paid[run.id] = one
            changes = {"run": run.id, "status": ["in_progress", status]} | ({"late": True} if run.outcome else {})
            change.record("card.completed", changes, board=run.board, card=one.card_id, actor=one.agent.actor)
        else:
            refusal = runs.refusal_for(run, one.agent, one.card_id, one.run_id)
            if not run.reported and run.id not in paid:
                Run.objects.filter(id=run.id).update(result=one.result, cost=one.cost)
                paid[run.id] = one
        answers.append(refusal)
    if accepted:
        sql.execute(_COMPLETE, by_run=sql.as_json(accepted), now=change.now)
        done = [found[run_id] for run_id in accepted]
        dependencies.release([run.card_id for run in done if run.has_dependents and not run.review])
        scores.count_outcomes("completed", ((run.agent_id, run.role) for run in done))
        change.frees_work = True
    spend(change, [(one.agent.agent_id, one.cost) for one in paid.values()])
    return answers


def spend(change: Change, costs: Sequence[tuple[int, float | None]]) -> None:
    by_agent: dict[str, float] = {}
    for agent_id, cost in costs:
        if cost:
            by_agent[str(agent_id)] = by_agent.get(str(agent_id), 0) + cost
    if by_agent:
        sql.execute(_SPEND, by_agent=sql.as_json(by_agent), today=change.now.date())


def _reopen_for_late_result(change: Change, run: Any) -> bool:
    """Whether an expired claim's card still waits, untouched, for this result. If so, any offer of it is withdrawn."""
    untouched = Card.objects.filter(
        id=run.card_id, last_run=run.id, status__in=WAITING, board__grants__agent_id=run.agent_id
    )
    if run.outcome != "expired" or not untouched.exists():
        return False
    runs.end_where(change, Q(card_id=run.card_id), "An earlier claim's result arrived.")
    return True
