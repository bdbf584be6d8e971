"""The Celery task that sends webhooks."""

from celery import shared_task
from django.utils import timezone

from core.threads import with_live_connection
from dispatch_queue.queueing import running
from dispatch_queue.webhooks import hosts, outbox


@shared_task
def send_webhooks(owner_id: int) -> None:
    from dispatch_queue.webhooks import sender  # only this queue's worker needs an HTTP client

    with running(send_webhooks, owner_id):
        allowed = with_live_connection(hosts.allowed)
        for message in outbox.take(owner_id, timezone.now()):
            sender.hand_over(message, allowed)
