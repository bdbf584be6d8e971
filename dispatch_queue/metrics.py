"""What /metrics reports: the queue as PostgreSQL has it now, and what every process has counted."""

import time
from collections.abc import Iterator
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import Count, Min
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from boards.models import Card
from core import meters
from dispatch_queue import health
from dispatch_queue.models import Config
from dispatch_queue.scheduler import snapshot

#: The audit actions that are counted, by metric: its help, its label's name, and each action's value of that label.
_COUNTERS: dict[str, tuple[str, list[str], dict[str, list[str]]]] = {
    "offers": ("Cards offered to agents.", [], {"card.assigned": []}),
    "claims": ("Cards claimed, offered or not.", [], {"card.claimed": []}),
    "completions": ("Results accepted.", [], {"card.completed": []}),
    "failures": ("Attempts that agents reported as failed.", [], {"card.failed": []}),
    "expiries": (
        "Offers that were not claimed in time, and claims whose lease ran out.",
        ["kind"],
        {"card.offer_expired": ["offer"], "card.claim_expired": ["claim"]},
    ),
}
_HISTOGRAMS = {
    "pass": "How long a pass took to read the queue, choose and offer.",
    "wake_delay": "From the making of an offer until the agent's waiting call found it.",
}
#: Counting ready cards takes longer the more there are. A count is reused for this many times as long as it took.
_REUSE = 100
_NOT_WORTH_REUSING = 0.02


class _Queue(NamedTuple):
    labels: list[str]
    ready: int
    oldest: datetime | None
    runs: int


_queues: list[_Queue] = []
_queues_good_until = 0.0


class Collector:
    def collect(self) -> Iterator[Metric]:
        yield from _gauges()
        if (totals := meters.totals()) is not None:
            yield from _counters(totals)
            yield from _histograms(totals)


def _gauges() -> list[Metric]:
    def by_board(name: str, help_text: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"dispatcher_{name}", help_text, labels=["owner", "board"])

    ready = by_board("ready_cards", "Cards that a free agent would be offered.")
    oldest = by_board("oldest_wait_seconds", "The age of the oldest ready card, or 0.")
    runs = by_board("live_runs", "Open offers and claims.")
    queues, now = _recent_queues(), timezone.now()
    for queue in queues:
        ready.add_metric(queue.labels, queue.ready)
        oldest.add_metric(queue.labels, (now - (queue.oldest or now)).total_seconds())
        runs.add_metric(queue.labels, queue.runs)
    working = GaugeMetricFamily("dispatcher_part_up", "1 if /readyz finds this part working.", labels=["part"])
    for part, works in health.check().items():
        working.add_metric([part], works)
    return [ready, oldest, runs, working]


def _recent_queues() -> list[_Queue]:
    global _queues, _queues_good_until
    if (started := time.monotonic()) >= _queues_good_until:
        owners = User.objects.exclude(boards=None).order_by("username").values_list("id", "username")
        _queues = [queue for owner_id, name in owners for queue in _read_queues(owner_id, name)]
        _queues_good_until = started + min(_REUSE * (time.monotonic() - started - _NOT_WORTH_REUSING), 30)
    return _queues


def _read_queues(owner_id: int, owner: str) -> Iterator[_Queue]:
    config = Config.of(owner_id)
    boards = snapshot.boards(config)
    ready = Card.objects.filter(snapshot.ready(config, boards)).values_list("board")
    found = {board: rest for board, *rest in ready.annotate(Count("created_at"), Min("created_at"))}
    for board in boards:
        cards, oldest = found.get(board.id, (0, None))
        yield _Queue([owner, board.slug], cards, oldest, board.runs)


def _counters(totals: dict[str, float]) -> Iterator[Metric]:
    for name, (help_text, label_names, actions) in _COUNTERS.items():
        counter = CounterMetricFamily(f"dispatcher_{name}", help_text, labels=label_names)
        for action, labels in actions.items():
            counter.add_metric(labels, totals.get(action, 0))
        yield counter


def _histograms(totals: dict[str, float]) -> Iterator[Metric]:
    bounds = [*map(str, meters.BOUNDS), "+Inf"]
    for name, help_text in _HISTOGRAMS.items():
        counts = accumulate(totals.get(f"{name}:{bucket}", 0) for bucket in range(len(bounds)))
        buckets = list(zip(bounds, counts, strict=True))
        yield HistogramMetricFamily(f"dispatcher_{name}_seconds", help_text, buckets, totals.get(f"{name}:sum", 0))
