"""The pass: make a plan, and offer its cards. It runs in a change of its own, or joins one that has freed work."""

import time
from collections.abc import Collection, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from boards.lifecycle import idle_cards, runs
from boards.lifecycle.runs import Offer
from core import meters, sql
from core.change import DISPATCHER, Change, change
from dispatch_queue import deadlines
from dispatch_queue.models import Config
from dispatch_queue.scheduler.planning import Plan, plan

#: Offers in one pass. More wait for the next, so that the owner's lock is never held for long.
MOST_OFFERS = 500
# Agents' calls can bring hundreds of passes a second, and `last_pass` is for people to read.
_NOTE_PRECISION = timedelta(seconds=1)

ANYONE_WAITING = "SELECT id FROM agents_wait WHERE owner_id = %(owner)s::int AND until > %(now)s LIMIT 1"
_NOTE_PASS = """
UPDATE dispatch_queue_config SET last_pass_at = %(now)s, last_pass_seconds = %(seconds)s,
    last_pass_assigned = %(assigned)s::int WHERE owner_id = %(owner)s::int
"""


def run(
    change: Change, config: Config, present: Mapping[int, int] | None = None, only: Collection[int] | None = None
) -> dict[str, Offer]:
    """Runs a pass inside a change, and returns its offers by run id. `present` and `only` are as for `plan`."""
    change.settle()
    started = time.perf_counter()
    busy = set(change.busy_boards)
    make_plan = partial(plan, config, change.now, present, MOST_OFFERS, busy=busy, only=only)
    planned = make_plan() if config.enabled else Plan()
    # Where a long job has locked the card that is next, those behind it wait too.
    while locked := idle_cards.locked(change, [one.card_id for one in planned.offers]):
        busy.update(locked.values())
        planned = make_plan()
    if busy:
        # No pass follows a job that fails, so the poll stays due until its boards are free.
        Config.objects.filter(owner_id=config.owner_id).exclude(polled_at=None).update(polled_at=None)
    runs.end(change, planned.overtaken, "It was not seen, and another agent was waiting.", actor=DISPATCHER)
    run_ids = runs.offer(change, planned.offers, config.offer_seconds) if planned.offers else []
    change.frees_work = planned.frees_agents or len(planned.offers) >= MOST_OFFERS
    if config.enabled:
        meters.observe("pass", seconds := time.perf_counter() - started)
        noted_lately = config.last_pass_at and change.now - config.last_pass_at < _NOTE_PRECISION
        if present is None or not noted_lately or (run_ids and not config.last_pass_assigned):
            sql.execute(_NOTE_PASS, owner=config.owner_id, now=change.now, seconds=seconds, assigned=len(run_ids))
    return dict(zip(run_ids, planned.offers, strict=True))


def dispatch(owner_id: int, *, sweep: bool = False) -> list[Offer]:
    """A pass in a change of its own. A sweep first acts on deadlines, and counts as the poll."""
    with change(owner_id, DISPATCHER) as current:
        config = Config.of(owner_id)
        if sweep:
            deadlines.act(current, config)
        return list(run(current, config).values())


def join_if_anyone_waits(change: Change, **_: Any) -> None:
    """With an agent waiting, the pass joins the change: that saves it a trip through Redis and a commit."""
    if sql.row(ANYONE_WAITING, owner=change.owner_id, now=change.now):
        run(change, Config.of(change.owner_id), {})


def preview(owner_id: int) -> list[Offer]:
    """What a pass would do now, whether or not dispatch is on."""
    with change(owner_id, DISPATCHER) as current:
        return plan(Config.of(owner_id), current.now).offers
