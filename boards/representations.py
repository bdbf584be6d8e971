"""Cards and claims as REST and MCP show them, each in one statement."""

from collections.abc import Collection, Sequence
from typing import Any

from django.utils import timezone

from agents.models import COST_LEFT
from boards.importers.plan_text import PLAN_OF_CARD
from boards.models import BranchTip, Evidence, Kind, Run
from core import limits, sql

Representation = dict[str, Any]

_CARD = """
c.id, (SELECT slug FROM boards_board WHERE id = c.board_id) AS board, nullif(c.key, '') AS key, c.title, c.body,
c.status, c.priority, c.labels, (SELECT name FROM agents_agent WHERE id = c.assignee_id) AS assignee, c.pinned,
(SELECT name FROM agents_agent WHERE id = c.claimed_by_id) AS claimed_by, nullif(c.hold, '') AS hold,
nullif(c.hold_reason, '') AS hold_reason, c.position, c.wave, c.not_before, c.attempts, c.created_at, c.updated_at,
c.kind, c.parent_id AS parent, nullif(c.asked_of, '') AS asked_of, c.awaits_reviewer
"""
_CARDS = f"SELECT {_CARD} FROM boards_card c WHERE c.id = ANY(%(ids)s::text[])"

# What a card waited for: its blockers and, on an ordered board, the stage before it. Many results share a megabyte.
# A result from another board needs a grant there.
_RESULTS = """
SELECT coalesce(json_agg(json_build_object(
    'card', id, 'key', coalesce(elsewhere || '#', '') || nullif(key, ''),
    'title', title, 'branch', nullif(branch, ''), 'commit', nullif(commit, ''),
    'result', CASE WHEN length(result) > share THEN left(result, share) || ' [cut: the card''s runs have the rest]'
                   ELSE result END) ORDER BY position, created_at, id), '[]')
FROM (
    SELECT p.*, (1000000 / count(*) OVER ())::int AS share, coalesce(done.result, '') AS result, e.branch, e.commit
    FROM (
        SELECT blocker_id AS id FROM boards_dependency d WHERE card_id = c.id AND (from_board IS NULL OR (
            SELECT true FROM boards_grant WHERE agent_id = r.agent_id AND board_id = d.board_id))
        UNION (SELECT id FROM boards_card
               WHERE c.stage > 0 AND board_id = c.board_id AND status IN ('done', 'in_review') AND stage = (
                   SELECT max((SELECT stage FROM boards_card
                               WHERE board_id = c.board_id AND status = s AND stage >= 0 AND stage < c.stage
                               ORDER BY stage DESC LIMIT 1))
                   FROM unnest(ARRAY['done', 'in_review']) s)
               LIMIT 20)
    ) earlier, LATERAL (
        SELECT id, key, title, position, created_at, CASE WHEN board_id <> c.board_id THEN (
            SELECT slug FROM boards_board WHERE id = board_id) END AS elsewhere
        FROM boards_card WHERE id = earlier.id LIMIT 1) p
    LEFT JOIN LATERAL (SELECT id, result FROM boards_run WHERE card_id = p.id AND outcome = 'completed'
                       ORDER BY started_at DESC LIMIT 1) done ON true
    LEFT JOIN LATERAL (SELECT branch, commit FROM boards_evidence WHERE run_id = done.id LIMIT 1) e ON true
) found
"""
_NOTES = """
SELECT coalesce(json_agg(json_build_object('run', id, 'agent', agent_name, 'outcome', outcome, 'text', text,
    'saved', nullif(saved, ''), 'commit', nullif(commit, '')) ORDER BY started_at), '[]')
FROM (SELECT id, agent_name, outcome, started_at, concat_ws(E'\\n\\n', nullif(reason, ''), nullif(result, '')) AS text
      FROM boards_run WHERE card_id = c.id AND claimed_at IS NOT NULL AND outcome <> '' AND kind <> 'review'
      ORDER BY started_at DESC LIMIT 10) earlier
LEFT JOIN LATERAL (SELECT saved, commit FROM boards_evidence WHERE run_id = earlier.id LIMIT 1) e ON true
"""
_QUESTIONS = """
SELECT coalesce(json_agg(json_build_object('question', reason, 'answer', answer, 'project', nullif(project, ''))
                         ORDER BY started_at), '[]')
FROM boards_run WHERE card_id = c.id AND outcome = 'asked' AND kind = 'work'
"""
_MOST_COMMENTS = 20
_COMMENTS = f"""
SELECT coalesce(json_agg(json_build_object('author', author, 'body', body) ORDER BY id), '[]') AS comments,
       coalesce(max(total) - count(*), 0) AS comments_omitted
FROM (SELECT id, author, body, count(*) OVER () AS total FROM boards_comment WHERE card_id = c.id
      ORDER BY id DESC LIMIT {_MOST_COMMENTS}) latest
"""
# A subtask, or the card that answers a question, is told of the cards that it came from and of the plan around those.
_PLAN = f"""
CASE WHEN c.parent_id IS NULL THEN ({PLAN_OF_CARD}) ELSE (
    WITH RECURSIVE above AS (
        SELECT parent_id, board_id, source, title, body, 1 AS height FROM boards_card WHERE id = c.parent_id
        UNION ALL SELECT p.*, height + 1 FROM above, LATERAL (
            SELECT parent_id, board_id, source, title, body FROM boards_card WHERE id = above.parent_id LIMIT 1) p)
    SELECT coalesce(string_agg(concat_ws(E'\\n\\n', nullif(({PLAN_OF_CARD}), ''), 'This belongs to the card: ' || title,
                                         nullif(body, '')), E'\\n\\n' ORDER BY height DESC), '')
    FROM above c) END
"""
_CONTEXT = (
    *("instructions", "plan", "results", "notes", "questions", "comments", "comments_omitted", "budget", "may_split"),
)
_CLAIMS = f"""
SELECT r.id AS run, r.kind AS run_kind, r.expires_at, c.last_run, b.context AS instructions, {_PLAN} AS plan,
       b.agent_cards_claimable AND r.kind = 'work' AND c.subtasks = 0 AND c.depth < {limits.SPLIT_DEPTH} AS may_split,
       ({_RESULTS}) AS results, ({_NOTES}) AS notes, ({_QUESTIONS}) AS questions, said.*,
       (SELECT greatest({COST_LEFT}, 0) FROM agents_agent a
        WHERE id = r.agent_id AND {COST_LEFT} IS NOT NULL) AS budget,
       {_CARD}
FROM boards_run r, LATERAL (SELECT * FROM boards_card WHERE id = r.card_id LIMIT 1) c, LATERAL ({_COMMENTS}) said,
     LATERAL (SELECT context, agent_cards_claimable FROM boards_board WHERE id = c.board_id LIMIT 1) b
WHERE r.id = ANY(%(ids)s::text[])
"""


def cards(ids: Sequence[str]) -> list[Representation]:
    """In the order given."""
    found = {card["id"]: card for card in sql.dicts(_CARDS, ids=list(ids))} if ids else {}
    return [found[card_id] for card_id in ids if card_id in found]


def card(card_id: str) -> Representation:
    return cards([card_id])[0]


def claims(run_ids: Collection[str], budget: float | None = None) -> dict[str, Representation]:
    """By run id. `budget` is the daily cost budget of an agent that has none of its own."""
    found = {}
    for row in sql.dicts(_CLAIMS, ids=list(run_ids), budget=budget, today=timezone.now().date()) if run_ids else ():
        run, kind, expires_at, work = map(row.pop, ("run", "run_kind", "expires_at", "last_run"))
        context = {part: row.pop(part) for part in _CONTEXT}
        context["review"] = _under_review(work) if kind == Kind.REVIEW else None
        found[run] = {"run": run, "kind": kind, "lease_expires_at": expires_at, "card": row, "context": context}
    return found


def _under_review(run_id: str) -> Representation:
    run = Run.objects.select_related("evidence").get(id=run_id)
    return {"agent": run.agent_name, "result": run.result, "evidence": evidence_of(run)}


def evidence_of(run: Run) -> Representation | None:
    return evidence(run.evidence) if hasattr(run, "evidence") else None


def evidence(row: Evidence) -> Representation:
    return _checked(row) | {"diff": row.diff, "diff_cut": row.diff_cut, "saved": row.saved or None}


def branch(board_id: int) -> Representation:
    """Every part is None until an agent has reported on the board's branch."""
    tip = BranchTip.objects.filter(board=board_id).first() or BranchTip()
    return _checked(tip) | {"at": tip.at}


def _checked(row: Evidence | BranchTip) -> Representation:
    check = {"command": row.check_command, "passed": row.check_passed, "output": row.check_output}
    ran = row.check_command or row.check_output or row.check_passed is not None
    return {"branch": row.branch or None, "commit": row.commit or None, "check": check if ran else None}
