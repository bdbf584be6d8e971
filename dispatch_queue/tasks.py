"""Celery tasks, and what sends them. Each is safe to lose or repeat."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from celery import shared_task
from django.dispatch import Signal, receiver
from django.utils import timezone

from agents.tokens import agent_returned
from core import broker, meters, wakes
from core.change import Change, OwnerBusy, committed, may_wait
from core.threads import with_live_connection
from dispatch_queue import attention, deadlines, health, retention
from dispatch_queue.scheduler import triggers

# If a queued pass is lost, its mark keeps others from being queued for this long.
_MARK_MILLISECONDS = 2000

#: Sent with `agent_ids` when those agents have new offers.
waking = Signal()
#: Sent once a second, in a worker.
ticked = Signal()


def _mark(task: Any, owner_id: int) -> str:
    return f"dispatcher:queued:{task.name}:{owner_id}"


def queue_once(task: Any, owner_id: int) -> None:
    """Queues the task unless it is queued already, so that a burst of changes costs one pass."""
    if broker.attempt(lambda: broker.client().set(_mark(task, owner_id), 1, nx=True, px=_MARK_MILLISECONDS)):
        broker.send(task, owner_id)


@contextmanager
def turn_of(task: Any, owner_id: int) -> Iterator[None]:
    # The mark goes before the pass reads, so a change that this pass misses queues another.
    broker.attempt(lambda: broker.client().delete(_mark(task, owner_id)))
    patience = may_wait.set(False)
    try:
        # Other owners' passes must not queue behind this one's import, which ends with a pass of its own.
        with suppress(OwnerBusy):
            yield
    finally:
        may_wait.reset(patience)


@shared_task
def run_pass(owner_id: int) -> None:
    with turn_of(run_pass, owner_id):
        with_live_connection(triggers.dispatch, owner_id)


@shared_task
def sweep(owner_id: int) -> None:
    with turn_of(sweep, owner_id):
        with_live_connection(lambda: triggers.dispatch(owner_id, sweep=True))
        attention.keep_notices(owner_id)


@shared_task
def tick() -> None:
    health.note_alive("worker")
    for owner_id in with_live_connection(deadlines.owners_due, timezone.now()):
        queue_once(sweep, owner_id)
    ticked.send(None)


@shared_task
def wake(offers: list[tuple[int, list[str]]]) -> None:
    """Tells agents, given with their newly offered cards, to come and look."""
    wakes.publish(wakes.agent_key(agent_id) for agent_id, _ in offers)
    waking.send(None, agent_ids=[agent_id for agent_id, _ in offers])


@shared_task
def tidy() -> None:
    with_live_connection(retention.tidy, timezone.now())


@receiver(committed)
def follow_up(change: Change, **_: Any) -> None:
    # Open waits hear at once, and so also while no worker runs. The task rings again, and calls webhooks.
    if keys := change.wake_keys.union(map(wakes.agent_key, change.offered)):
        wakes.publish(keys)
    if change.offered:
        broker.send(wake, list(change.offered.items()))
    if change.frees_work:
        queue_once(run_pass, change.owner_id)
    meters.add(change.actions)


@receiver(agent_returned)
def offer_again(owner_id: int, **_: Any) -> None:
    queue_once(run_pass, owner_id)
