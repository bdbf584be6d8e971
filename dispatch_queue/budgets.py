from collections.abc import Collection

from agents.models import COST_LEFT
from boards.lifecycle import runs
from core import sql
from core.change import Change
from dispatch_queue.models import Config

_OFFERS_OVER_BUDGET = f"""
SELECT r.id FROM agents_agent a, LATERAL (
    SELECT id FROM boards_run WHERE agent_id = a.id AND ended_at IS NULL AND claimed_at IS NULL OFFSET 0) r
WHERE a.id = ANY(%(agents)s::bigint[]) AND {COST_LEFT} <= 0
"""


def enforce(change: Change, config: Config, spenders: Collection[int]) -> None:
    """Withdraws the open offers of agents whose latest cost has spent their budget."""
    if spenders:
        cost, today = config.max_cost_per_agent_per_day, change.now.date()
        offers = sql.rows(_OFFERS_OVER_BUDGET, agents=list(spenders), today=today, budget=cost)
        runs.end(change, [run.id for run in offers], "The agent's budget for today is spent.")
