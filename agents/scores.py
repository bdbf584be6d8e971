"""Supplied scores, and the records that agents earn here."""

from collections import Counter
from collections.abc import Collection, Iterable

from agents.models import Score
from core import limits, sql
from core.change import Change, long_change
from core.errors import Invalid

_COUNT = """
INSERT INTO agents_record AS r (agent_id, role, completed, failed, rejected)
SELECT agent, role, n * (%(outcome)s = 'completed')::int, n * (%(outcome)s = 'failed')::int,
       n * (%(outcome)s = 'rejected')::int
FROM json_to_recordset(%(rows)s::json) AS x(agent bigint, role text, n int)
ON CONFLICT (agent_id, role) DO UPDATE SET completed = r.completed + excluded.completed,
    failed = r.failed + excluded.failed, rejected = r.rejected + excluded.rejected
"""
# A rejected card was first counted as completed. One made-up success and one failure smooth a short record.
_MERITS = """
SELECT a.id AS agent_id, wanted.role, s.score,
       (greatest(r.completed - r.rejected, 0) + 1.0) / (r.completed + r.failed + 2.0)::float AS record
FROM agents_agent a CROSS JOIN unnest(%(roles)s::text[]) wanted(role)
LEFT JOIN agents_score s ON s.owner_id = a.owner_id AND s.role = wanted.role AND s.model = lower(a.model)
LEFT JOIN agents_record r ON r.agent_id = a.id AND r.role = wanted.role
WHERE a.id = ANY(%(agents)s::bigint[]) AND (s.id IS NOT NULL OR r.id IS NOT NULL)
"""
NO_RECORD = 0.5
_LONGEST_MODEL = 200


def fold_role(role: str) -> str:
    return role.strip().lower().removeprefix("role:").strip()


def _fold_model(model: str) -> str:
    """A letter at a time, as PostgreSQL's lower() folds an agent's model. Python's own turns 'İ' into two."""
    return "".join(letter.lower()[0] for letter in model.strip())


@long_change
def set_scores(change: Change, rows: Iterable[tuple[str, str, float]]) -> list[Score]:
    """Adds or replaces scores, given as (model, role, score). Models and roles compare without case."""
    latest = {(_fold_model(model), fold_role(role)): score for model, role, score in rows}
    if not all(model and role for model, role in latest):
        raise Invalid("A score needs a model and a role.")
    if any(len(model) > _LONGEST_MODEL or len(role) > limits.LABEL for model, role in latest):
        raise Invalid(f"In lower case, a model may have {_LONGEST_MODEL} characters and a role {limits.LABEL}.")
    if not all(abs(score) <= limits.NUMBER for score in latest.values()):
        raise Invalid(f"A score must be within ±{limits.NUMBER:,}.")
    scores = [Score(owner_id=change.owner_id, model=model, role=role, score=n) for (model, role), n in latest.items()]
    change.lock()
    Score.objects.bulk_create(
        scores,
        batch_size=5000,
        update_conflicts=True,
        unique_fields=["owner", "role", "model"],
        update_fields=["score"],
    )
    change.record("scores.set", {"count": len(scores), "first": [[s.model, s.role, s.score] for s in scores[:20]]})
    return scores


def delete_score(change: Change, score: Score) -> None:
    change.record("scores.deleted", {"model": score.model, "role": score.role})
    score.delete()


def count_outcomes(outcome: str, agents_and_roles: Iterable[tuple[int | None, str]]) -> None:
    counts = Counter((agent, role) for agent, role in agents_and_roles if agent and role)
    if counts:
        rows = [{"agent": agent, "role": role, "n": n} for (agent, role), n in counts.items()]
        sql.execute(_COUNT, outcome=outcome, rows=sql.as_json(rows))


def merits(agent_ids: Collection[int], roles: Collection[str]) -> dict[tuple[int, str], tuple[float | None, float]]:
    """(supplied score, own record) by (agent, role), where either is known."""
    found = sql.rows(_MERITS, agents=list(agent_ids), roles=list(roles)) if roles else []
    return {(r.agent_id, r.role): (r.score, NO_RECORD if r.record is None else r.record) for r in found}
