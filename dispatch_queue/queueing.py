"""Celery tasks that work on one owner, and are in the queue at most once for each."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from core import broker
from core.change import OwnerBusy, may_wait

# A Redis key marks a task as queued. If the task is lost, the key keeps another from being queued for this long.
_QUEUED_MILLISECONDS = 2000


def queue_once(task: Any, owner_id: int) -> None:
    """Queues the task unless it is queued already, so that a burst of changes costs one run of it."""
    if broker.attempt(lambda: broker.client().set(_queued_key(task, owner_id), 1, nx=True, px=_QUEUED_MILLISECONDS)):
        broker.send(task, owner_id)


@contextmanager
def running(task: Any, owner_id: int) -> Iterator[None]:
    """Wraps the body of such a task. It gives up if a long job holds the owner's lock."""
    # The key is deleted before the task reads anything, so a change that comes too late for this run queues another.
    broker.attempt(lambda: broker.client().delete(_queued_key(task, owner_id)))
    before = may_wait.set(False)
    try:
        # Other owners' tasks must not wait behind this one's import, which ends with a pass of its own.
        with suppress(OwnerBusy):
            yield
    finally:
        may_wait.reset(before)


def _queued_key(task: Any, owner_id: int) -> str:
    return f"dispatcher:queued:{task.name}:{owner_id}"
