"""Cards and claims as REST and MCP show them, each in one statement."""

from collections.abc import Collection, Sequence
from typing import Any

from core import sql

Representation = dict[str, Any]

_CARD = """
c.id, (SELECT slug FROM boards_board WHERE id = c.board_id) AS board, nullif(c.key, '') AS key, c.title, c.body,
c.status, c.priority, c.labels, (SELECT name FROM agents_agent WHERE id = c.assignee_id) AS assignee, c.pinned,
(SELECT name FROM agents_agent WHERE id = c.claimed_by_id) AS claimed_by, nullif(c.hold, '') AS hold,
nullif(c.hold_reason, '') AS hold_reason, c.position, c.wave, c.not_before, c.attempts, c.created_at, c.updated_at
"""
_CARDS = f"SELECT {_CARD} FROM boards_card c WHERE c.id = ANY(%(ids)s::text[])"

# What a card waited for: its blockers and, on an ordered board, the stage before it. Many results share a megabyte.
_RESULTS = """
SELECT coalesce(json_agg(json_build_object(
    'card', id, 'key', nullif(key, ''), 'title', title,
    'result', CASE WHEN length(result) > share THEN left(result, share) || ' [cut: the card''s runs have the rest]'
                   ELSE result END) ORDER BY position), '[]')
FROM (
    SELECT p.*, (1000000 / count(*) OVER ())::int AS share,
           coalesce((SELECT result FROM boards_run WHERE card_id = p.id AND outcome = 'completed'
                     ORDER BY started_at DESC LIMIT 1), '') AS result
    FROM (
        SELECT blocker_id AS id FROM boards_dependency WHERE card_id = c.id
        UNION (SELECT id FROM boards_card
               WHERE c.stage > 0 AND board_id = c.board_id AND status IN ('done', 'in_review') AND stage = (
                   SELECT max((SELECT stage FROM boards_card
                               WHERE board_id = c.board_id AND status = s AND stage >= 0 AND stage < c.stage
                               ORDER BY stage DESC LIMIT 1))
                   FROM unnest(ARRAY['done', 'in_review']) s)
               LIMIT 20)
    ) earlier, LATERAL (SELECT id, key, title, position FROM boards_card WHERE id = earlier.id LIMIT 1) p
) found
"""
_NOTES = """
SELECT coalesce(json_agg(json_build_object('agent', agent_name, 'outcome', outcome, 'text', text) ORDER BY started_at),
                '[]')
FROM (SELECT agent_name, outcome, started_at, concat_ws(E'\\n\\n', nullif(reason, ''), nullif(result, '')) AS text
      FROM boards_run WHERE card_id = c.id AND claimed_at IS NOT NULL AND outcome <> ''
      ORDER BY started_at DESC LIMIT 10) earlier
"""
_COMMENTS = """
SELECT coalesce(json_agg(json_build_object('author', author, 'body', body) ORDER BY id), '[]')
FROM (SELECT id, author, body FROM boards_comment WHERE card_id = c.id ORDER BY id DESC LIMIT 20) latest
"""
_CLAIMS = f"""
SELECT r.id AS run, r.expires_at, (SELECT context FROM boards_board WHERE id = c.board_id) AS instructions,
       ({_RESULTS}) AS results, ({_NOTES}) AS notes, ({_COMMENTS}) AS comments, {_CARD}
FROM boards_run r, LATERAL (SELECT * FROM boards_card WHERE id = r.card_id LIMIT 1) c
WHERE r.id = ANY(%(ids)s::text[])
"""


def cards(ids: Sequence[str]) -> list[Representation]:
    """In the order given."""
    found = {card["id"]: card for card in sql.dicts(_CARDS, ids=list(ids))} if ids else {}
    return [found[card_id] for card_id in ids if card_id in found]


def card(card_id: str) -> Representation:
    return cards([card_id])[0]


def claims(run_ids: Collection[str]) -> dict[str, Representation]:
    found = {}
    for row in sql.dicts(_CLAIMS, ids=list(run_ids)) if run_ids else ():
        run, expires_at = row.pop("run"), row.pop("expires_at")
        context = {part: row.pop(part) for part in ("instructions", "results", "notes", "comments")}
        found[run] = {"run": run, "lease_expires_at": expires_at, "card": row, "context": context}
    return found
