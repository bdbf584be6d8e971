from collections.abc import Collection

from boards.lifecycle import runs
from core import sql
from core.change import Change
from dispatch_queue.models import Config

_OFFERS_OVER_BUDGET = """
SELECT r.id FROM agents_agent a, LATERAL (
    SELECT id FROM boards_run WHERE agent_id = a.id AND ended_at IS NULL AND claimed_at IS NULL OFFSET 0) r
WHERE a.id = ANY(%(agents)s::bigint[]) AND a.usage_day = %(today)s
  AND a.cost_that_day >= coalesce(a.max_cost_per_day, %(cost)s::float)
"""


def enforce(change: Change, config: Config, spenders: Collection[int]) -> None:
    """Withdraws the open offers of agents whose latest cost has spent their budget."""
    if spenders:
        cost, today = config.max_cost_per_agent_per_day, change.now.date()
        offers = sql.rows(_OFFERS_OVER_BUDGET, agents=list(spenders), today=today, cost=cost)
        runs.end(change, [run.id for run in offers], "The agent's budget for today is spent.")
