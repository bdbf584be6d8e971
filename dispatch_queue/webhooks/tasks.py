"""The Celery task that sends webhooks, and what queues it."""

from datetime import datetime
from typing import Any

from celery import shared_task
from django.dispatch import receiver
from django.utils import timezone

from core.threads import with_live_connection
from dispatch_queue import attention, retention
from dispatch_queue.tasks import queue_once, ticked, turn_of, waking
from dispatch_queue.webhooks import hosts, outbox

attention.sources.append(outbox.failing)


@shared_task
def send_webhooks(owner_id: int) -> None:
    from dispatch_queue.webhooks import sender  # only this queue's worker needs an HTTP client

    with turn_of(send_webhooks, owner_id):
        allowed = with_live_connection(hosts.allowed)
        for message in outbox.take(owner_id, timezone.now()):
            sender.hand_over(message, allowed)


@receiver(waking)
def send_wakes(agent_ids: list[int], **_: Any) -> None:
    for owner_id in with_live_connection(outbox.owners_with_webhooks, agent_ids):
        queue_once(send_webhooks, owner_id)


@receiver(attention.notices_waiting)
def send_notices(owner_id: int, **_: Any) -> None:
    queue_once(send_webhooks, owner_id)


@receiver(ticked)
def send_overdue(**_: Any) -> None:
    """Retries, and whatever was lost on its way through Redis."""
    for owner_id in outbox.owners_due(timezone.now()):
        queue_once(send_webhooks, owner_id)


@receiver(retention.tidying)
def trim(now: datetime, **_: Any) -> None:
    outbox.trim(now)
