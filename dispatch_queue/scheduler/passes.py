"""The pass: read the heads of the queue, choose, offer."""

import time
from collections.abc import Mapping

from boards.lifecycle import runs
from core import meters
from core.change import DISPATCHER, Change
from dispatch_queue.models import Config
from dispatch_queue.scheduler.planning import Plan, plan

#: Offers in one pass. More wait for the next, so that the owner's lock is never held for long.
MOST_OFFERS = 500


def run(change: Change, config: Config, present: Mapping[int, int] | None = None) -> list[tuple[runs.Offer, str]]:
    """Runs a pass inside a change. Returns each offer with its run's id."""
    change.settle()
    started = time.perf_counter()
    planned = plan(config, change.now, present, MOST_OFFERS) if config.enabled else Plan()
    runs.end(change, planned.overtaken, "It was not seen, and another agent was waiting.", actor=DISPATCHER)
    run_ids = runs.offer(change, planned.offers, config.offer_seconds) if planned.offers else []
    change.frees_work = bool(planned.overtaken) or len(planned.offers) >= MOST_OFFERS
    if config.enabled:
        meters.observe("pass", time.perf_counter() - started)
    return list(zip(planned.offers, run_ids, strict=True))
