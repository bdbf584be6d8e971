"""Throughput and waiting time, in equal steps up to now."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil, log10
from typing import Any

from core import sql

#: The length of one bar, and the number of bars.
SPANS = {"hour": (timedelta(minutes=2), 30), "day": (timedelta(hours=1), 24), "week": (timedelta(hours=6), 28)}
WAITS_SAMPLED = 100

# A wait needs the run's card, so only each bar's latest runs are looked up.
_IN_BAR = "owner_id = %(owner)s::int AND ended_at >= bar.start AND ended_at < bar.start + %(step)s::interval"
_BARS = f"""
SELECT bar.start, ended.completed, ended.rejected, ended.failed, waited.median
FROM (SELECT %(first)s::timestamptz + n * %(step)s::interval AS start FROM generate_series(0, %(bars)s::int - 1) n) bar,
LATERAL (SELECT count(*) FILTER (WHERE outcome = 'completed') AS completed,
                count(*) FILTER (WHERE outcome = 'rejected' AND kind <> 'review') AS rejected,
                count(*) FILTER (WHERE outcome IN ('failed', 'expired') AND claimed_at IS NOT NULL) AS failed
         FROM boards_run WHERE {_IN_BAR}) ended,
LATERAL (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM wait)) AS median
         FROM (SELECT claimed_at - (SELECT created_at FROM boards_card WHERE id = card_id) AS wait
               FROM boards_run WHERE {_IN_BAR} AND claimed_at IS NOT NULL
               ORDER BY ended_at DESC LIMIT {WAITS_SAMPLED}) latest) waited
ORDER BY bar.start
"""


@dataclass(frozen=True)
class Chart:
    bars: list[Any]
    completed: int
    failed: int
    rejected: int
    most_runs: int
    longest_wait: float


def chart(owner_id: int, span: str, now: datetime) -> Chart:
    step, count = SPANS[span]
    current = now - timedelta(seconds=now.timestamp() % step.total_seconds())
    bars = sql.rows(_BARS, owner=owner_id, first=current - step * (count - 1), step=step, bars=count)
    return Chart(
        bars,
        completed=sum(bar.completed for bar in bars),
        failed=sum(bar.failed for bar in bars),
        rejected=sum(bar.rejected for bar in bars),
        most_runs=_round_up(max(bar.completed + bar.failed + bar.rejected for bar in bars)),
        longest_wait=max(1, *(bar.median or 0 for bar in bars)),
    )


def _round_up(count: int) -> int:
    unit: int = 10 ** int(log10(max(count, 1)))
    return max(4, ceil(count / unit) * unit)
