"""The Celery task that makes scheduled cards, and what queues it."""

from typing import Any

from celery import shared_task
from django.dispatch import receiver
from django.utils import timezone

from core.threads import with_live_connection
from dispatch_queue.schedules import lifecycle
from dispatch_queue.tasks import queue_once, ticked, turn_of


@shared_task
def make_scheduled_cards(owner_id: int) -> None:
    with turn_of(make_scheduled_cards, owner_id):
        with_live_connection(lifecycle.make_due_cards, owner_id, timezone.now())


@receiver(ticked)
def queue_due(**_: Any) -> None:
    for owner_id in lifecycle.owners_due(timezone.now()):
        queue_once(make_scheduled_cards, owner_id)
