"""Celery tasks, and what sends them. Each is safe to lose or repeat."""

from typing import Any

from celery import current_task, shared_task
from django.utils import timezone

from core import broker, meters, wakes
from core.change import Change
from core.threads import with_live_connection
from dispatch_queue import attention, deadlines, retention
from dispatch_queue.queueing import queue_once, running
from dispatch_queue.scheduler import passes
from dispatch_queue.schedules import lifecycle as schedules
from dispatch_queue.schedules.tasks import make_scheduled_cards
from dispatch_queue.webhooks import outbox
from dispatch_queue.webhooks.tasks import send_webhooks


@shared_task
def tick() -> None:
    """Beat sends it once a second. It finds in PostgreSQL whatever is due, also if its own message was lost."""
    for task, owners_due in (
        (sweep, deadlines.owners_due),
        (send_webhooks, outbox.owners_due),
        (make_scheduled_cards, schedules.owners_due),
    ):
        for owner_id in with_live_connection(owners_due, timezone.now()):
            queue_once(task, owner_id)


@shared_task
def run_pass(owner_id: int) -> None:
    with running(run_pass, owner_id):
        with_live_connection(passes.dispatch, owner_id)


@shared_task
def sweep(owner_id: int) -> None:
    """Acts on deadlines, runs a pass, and has the owner told of anything new that needs a person."""
    with running(sweep, owner_id):
        with_live_connection(lambda: passes.dispatch(owner_id, sweep=True))
        if attention.keep_notices(owner_id):
            queue_once(send_webhooks, owner_id)


@shared_task
def wake(offers: list[tuple[int, list[str]]]) -> None:
    """Tells agents, given with their newly offered cards, to come and look."""
    agent_ids = [agent_id for agent_id, _ in offers]
    wakes.publish(map(wakes.agent_key, agent_ids))
    for owner_id in with_live_connection(outbox.owners_with_webhooks, agent_ids):
        queue_once(send_webhooks, owner_id)


@shared_task(name="dispatch_queue.tasks.tidy")
def trim() -> None:
    with_live_connection(retention.trim, timezone.now())


def follow_up(change: Change, **_: Any) -> None:
    """Sends the wakes that a committed change calls for, and queues the pass that should follow it."""
    keys = set(change.wake_keys)
    if change.offered and current_task:
        broker.send(wake, list(change.offered.items()))
    elif change.offered:
        # A web process wakes agents itself: that is quicker, and works while no worker runs.
        keys.update(map(wakes.agent_key, change.offered))
        if change.calls_webhooks:
            queue_once(send_webhooks, change.owner_id)
    if keys:
        wakes.publish(keys)
    if change.frees_work or change.needs_a_person:
        queue_once(sweep if change.needs_a_person else run_pass, change.owner_id)
    meters.add(change.actions)


def queue_pass(owner_id: int, **_: Any) -> None:
    queue_once(run_pass, owner_id)
