"""The Celery task that makes scheduled cards."""

from celery import shared_task
from django.utils import timezone

from core.threads import with_live_connection
from dispatch_queue.queueing import running
from dispatch_queue.schedules import lifecycle


@shared_task
def make_scheduled_cards(owner_id: int) -> None:
    with running(make_scheduled_cards, owner_id):
        with_live_connection(lifecycle.make_due_cards, owner_id, timezone.now())
