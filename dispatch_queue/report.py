"""A board's morning report: what landed, what it cost, and what needs a person."""

from datetime import datetime
from typing import Any

from django.db.models import Count

from agents.tokens import Caller
from boards import representations
from boards.models import CLOSED, Board, Dependency, Status
from core import sql
from dispatch_queue import attention
from dispatch_queue.models import Config

#: The most cards in a list. `counts` has their whole lengths.
MOST = 1000

_SINCE = "coalesce(%(since)s::timestamptz, '-infinity')"
# No index has a board's ended runs. Those of a small board are found through its cards, or as having lost theirs.
_SMALL = 2000
_ENDED = f"""(
    SELECT * FROM boards_run WHERE NOT %(is_small)s AND owner_id = %(owner)s::int AND ended_at >= {_SINCE}
    UNION ALL SELECT * FROM boards_run WHERE %(is_small)s AND card_id IS NULL
    UNION ALL SELECT r.* FROM boards_card c, LATERAL (SELECT * FROM boards_run WHERE card_id = c.id OFFSET 0) r
    WHERE %(is_small)s AND c.board_id = %(board)s::bigint
) r WHERE r.board_id = %(board)s::bigint AND ended_at >= {_SINCE}"""
# `listed` gives ids alone, so that only the cards which make the list are read in full.
# A card's cost is that of all its runs in the period, failed ones too.
_LIST = f"""
SELECT c.id, nullif(key, '') AS key, title, status, r.id AS run, r.agent_name AS agent, nullif(e.commit, '') AS commit,
       coalesce(r.ended_at, c.updated_at) AS at, nullif(e.saved, '') AS saved, {{reason}} AS reason, spent.*, total
FROM ({{listed}} LIMIT %(most)s::int) listed
JOIN LATERAL (SELECT * FROM boards_card WHERE id = listed.card LIMIT 1) c ON true
LEFT JOIN LATERAL (SELECT * FROM boards_run WHERE card_id = c.id AND {{run}} ORDER BY started_at DESC LIMIT 1) r ON true
LEFT JOIN LATERAL (SELECT commit, saved FROM boards_evidence WHERE run_id = r.id LIMIT 1) e ON true,
LATERAL (SELECT sum(cost) AS cost, sum(tokens)::bigint AS tokens FROM boards_run
         WHERE card_id = c.id AND ended_at >= {_SINCE} AND {{costs}}) spent
ORDER BY at, c.id
"""
_TOTAL = "count(*) OVER () AS total"
# Of what is open, those that wait for a person come first, and the oldest of them.
_OPEN = f"""SELECT id AS card, {_TOTAL} FROM boards_card WHERE board_id = %(board)s::bigint AND {{}}
            ORDER BY {{}}, updated_at, id"""
_LISTS = {
    "landed": _LIST.format(
        listed=f"""SELECT card_id AS card, {_TOTAL} FROM {_ENDED} AND outcome = 'completed' AND kind = 'work'
                   AND card_id IN (SELECT id FROM boards_card WHERE board_id = %(board)s::bigint AND status = 'done')
                   GROUP BY card_id ORDER BY max(ended_at) DESC, card_id DESC""",
        run="outcome = 'completed'",
        reason="''",
        costs="true",
    ),
    "in_review": _LIST.format(
        listed=_OPEN.format("status = 'in_review'", "awaits_reviewer"),
        run="outcome = 'completed'",
        reason="coalesce(r.review, '')",
        costs="true",
    ),
    "questions": _LIST.format(
        listed=_OPEN.format("owner_id = %(owner)s::int AND hold = 'question'", "asked_of <> ''"),
        run="outcome = 'asked'",
        reason="c.hold_reason",
        costs="true",
    ),
    "failures": _LIST.format(
        listed=f"""SELECT card_id AS card, id AS run, {_TOTAL} FROM {_ENDED} AND (outcome = 'failed' OR charged)
                   AND card_id IS NOT NULL ORDER BY ended_at DESC, card_id DESC""",
        run="id = listed.run",
        reason="r.reason",
        costs="id = listed.run",
    ),
}
_COSTS = f"""
SELECT agent_name AS agent, count(*) AS runs, sum(cost) AS cost, sum(tokens)::bigint AS tokens
FROM {_ENDED} AND claimed_at IS NOT NULL GROUP BY agent_name ORDER BY agent_name
"""


def report(caller: Caller, board: Board, since: datetime | None = None, most: int = MOST) -> dict[str, Any]:
    """Reviews, questions and needs are those that are open now, however old. The rest is of runs that ended since."""
    by_status = dict(board.cards.values_list("status").annotate(n=Count("*")))
    counts = {status: by_status.get(status, 0) for status in Status.values}
    held = board.cards.filter(owner_id=board.owner_id).exclude(hold="")
    counts |= {"total": sum(by_status.values()), "held": held.count()}
    values = {"owner": caller.owner_id, "board": board.pk, "since": since, "is_small": counts["total"] <= _SMALL}
    lists = {name: sql.dicts(statement, **values, most=most) for name, statement in _LISTS.items()}
    for name, cards in lists.items():
        counts[name] = max((card.pop("total") for card in cards), default=0)
    branch = representations.branch(board.pk)
    return {
        "board": board.slug,
        "since": since,
        "branch": branch if branch["at"] else None,
        "counts": counts,
        **lists,
        "cost_by_agent": sql.dicts(_COSTS, **values),
        "needs_a_person": _needs_of(board),
    }


def _needs_of(board: Board) -> list[dict[str, Any]]:
    """The items of the board, its agents and its owner's webhooks, and those of the cards that it waits for."""
    config = Config.of(board.owner_id)
    agents = {None, *board.grants.values_list("agent__name", flat=True)}
    items = {one["key"]: one for one in attention.needs_a_person(config, [board.pk]) if one["agent"] in agents}
    elsewhere = Dependency.objects.filter(from_board=board.pk, blocker__isnull=False)
    if blockers := dict(elsewhere.exclude(blocker__status__in=CLOSED).values_list("blocker", "board")):
        theirs = attention.needs_a_person(config, set(blockers.values()))
        items = {one["key"]: one for one in theirs if one["card"] in blockers or one["cause"] == "disabled"} | items
    return list(items.values())
