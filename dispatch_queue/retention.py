"""Trims bookkeeping. Claims and their results stay, and so does the audit log unless its owner set a retention."""

from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.dispatch import Signal

from agents.models import Wait
from audit.models import Entry
from boards import run_logs
from boards.models import LogLine, Run
from core import sql
from dispatch_queue.models import Config
from dispatch_queue.webhooks import outbox

#: Sent with `now`, for apps above this one to trim their own.
trimming = Signal()

KEEP_OFFERS = timedelta(days=7)
_BATCH = 5000


def trim(now: datetime) -> None:
    Wait.objects.filter(until__lt=now).delete()
    delete_in_batches(LogLine.objects.filter(at__lt=now - run_logs.KEEP))
    delete_by_owner(Run.objects.filter(Q(claimed_at=None) | Q(card=None), ended_at__lt=now - KEEP_OFFERS))
    for owner_id, days in Config.objects.exclude(audit_retention_days=None).values_list(
        "owner", "audit_retention_days"
    ):
        delete_in_batches(Entry.objects.filter(owner_id=owner_id, at__lt=now - timedelta(days=days or 0)))
    outbox.trim(now)
    trimming.send(None, now=now)


def delete_by_owner(rows: QuerySet[Any]) -> None:
    """For rows whose index starts with their owner."""
    for owner_id in User.objects.filter(Exists(rows.filter(owner=OuterRef("id")))).values_list("id", flat=True):
        delete_in_batches(rows.filter(owner_id=owner_id))


def delete_in_batches(rows: QuerySet[Any]) -> None:
    deleted = _BATCH
    while deleted >= _BATCH:
        with transaction.atomic():
            sql.row("SELECT set_config('dispatcher.trim_audit', 'on', true) AS allowed")
            deleted, _ = rows.model._default_manager.filter(pk__in=rows.values("pk")[:_BATCH]).delete()
