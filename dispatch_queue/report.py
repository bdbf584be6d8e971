"""A board's morning report: what landed, what it cost, and what needs a person."""

from datetime import datetime
from typing import Any

from django.db.models import Count

from agents.tokens import Caller
from boards import representations
from boards.models import CLOSED, Board, Dependency, Grant, Status
from core import sql
from dispatch_queue import attention
from dispatch_queue.models import Config

#: Each list has the latest this many. `counts` has their whole lengths.
MOST = 1000

_SINCE = "coalesce(%(since)s::timestamptz, '-infinity')"
# A card's cost is that of all its runs in the period, failed ones too.
_LIST = f"""
SELECT listed.id, nullif(key, '') AS key, title, status, run, agent, at, nullif(e.commit, '') AS commit,
       nullif(e.saved, '') AS saved, listed.reason, spent.*, total
FROM (SELECT c.id, c.key, c.title, c.status, r.id AS run, r.agent_name AS agent, {{reason}} AS reason,
             coalesce(r.ended_at, c.updated_at) AS at, count(*) OVER () AS total
      FROM boards_card c {{runs}} WHERE c.board_id = %(board)s::bigint AND {{which}}
      ORDER BY at DESC, c.id DESC LIMIT {MOST}) listed
LEFT JOIN boards_evidence e ON e.run_id = listed.run,
LATERAL (SELECT sum(cost) AS cost, sum(tokens)::bigint AS tokens FROM boards_run
         WHERE card_id = listed.id AND ended_at >= {_SINCE} AND {{costs}}) spent
ORDER BY at, listed.id
"""
_LATEST = """LEFT JOIN LATERAL (
    SELECT * FROM boards_run WHERE card_id = c.id AND outcome = '{}' ORDER BY started_at DESC LIMIT 1) r ON true"""
_LISTS = {
    "landed": _LIST.format(
        runs=_LATEST.format("completed"),
        which=f"c.status = 'done' AND c.kind = 'work' AND r.ended_at >= {_SINCE}",
        reason="''",
        costs="true",
    ),
    "in_review": _LIST.format(
        runs=_LATEST.format("completed"), which="c.status = 'in_review'", reason="coalesce(r.review, '')", costs="true"
    ),
    "questions": _LIST.format(
        runs=_LATEST.format("asked"), which="c.hold = 'question'", reason="c.hold_reason", costs="true"
    ),
    "failures": _LIST.format(
        runs="JOIN boards_run r ON r.card_id = c.id",
        which=f"(r.outcome = 'failed' OR r.charged) AND r.ended_at >= {_SINCE}",
        reason="r.reason",
        costs="id = listed.run",
    ),
}
_COSTS = f"""
SELECT agent_name AS agent, count(*) AS runs, sum(cost) AS cost, sum(tokens)::bigint AS tokens FROM boards_run
WHERE owner_id = %(owner)s::int AND ended_at >= {_SINCE} AND board_id = %(board)s::bigint AND claimed_at IS NOT NULL
GROUP BY agent_name ORDER BY agent_name
"""


def report(caller: Caller, board: Board, since: datetime | None = None) -> dict[str, Any]:
    """Reviews, questions and needs are those that are open now, however old. The rest is of runs that ended since."""
    by_status = dict(board.cards.values_list("status").annotate(n=Count("*")))
    counts = {status: by_status.get(status, 0) for status in Status.values}
    counts |= {"total": sum(by_status.values()), "held": board.cards.exclude(hold="").count()}
    lists = {name: sql.dicts(statement, board=board.pk, since=since) for name, statement in _LISTS.items()}
    for name, cards in lists.items():
        counts[name] = max((card.pop("total") for card in cards), default=0)
    branch = representations.branch(board.pk)
    return {
        "board": board.slug,
        "since": since,
        "branch": branch if branch["at"] else None,
        "counts": counts,
        **lists,
        "cost_by_agent": sql.dicts(_COSTS, owner=caller.owner_id, board=board.pk, since=since),
        "needs_a_person": _needs_of(board),
    }


def _needs_of(board: Board) -> list[dict[str, Any]]:
    """The board's own items, those of its agents and of the cards that it waits for, and those of every board."""
    agents = {None, *Grant.objects.filter(board=board).values_list("agent__name", flat=True)}
    items = attention.needs_a_person(Config.of(board.owner_id))
    elsewhere = Dependency.objects.filter(from_board=board.pk).exclude(blocker__status__in=CLOSED)
    blockers = set(elsewhere.exclude(blocker=None).values_list("blocker", flat=True))
    return [
        item
        for item in items
        if item["board"] == board.slug or item["card"] in blockers or (not item["board"] and item["agent"] in agents)
    ]
