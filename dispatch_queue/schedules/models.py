from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils.timezone import now

from boards.models import Board
from core import limits
from dispatch_queue.schedules.cron import in_words, times_after


class Schedule(models.Model):
    """A card's template, and when to make a card from it. Change it only through schedules.lifecycle."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="schedules")
    board = models.ForeignKey(Board, models.CASCADE, related_name="schedules")
    cron = models.CharField(max_length=200, help_text="Minute, hour, day of month, month and day of week: 0 3 * * *")
    timezone = models.CharField(max_length=64, default="UTC", help_text="A name such as Europe/Berlin.")
    enabled = models.BooleanField(default=True)
    title = models.CharField(max_length=limits.TITLE)
    body = models.TextField(blank=True, max_length=limits.BODY)
    labels = ArrayField(models.TextField(), default=list, blank=True, help_text="Its cards are also made claimable.")
    priority = models.IntegerField(default=0, help_text="Larger goes first.")
    created_at = models.DateTimeField(default=now, editable=False)

    # Null while it is switched off.
    next_at = models.DateTimeField(null=True, editable=False)
    # An id and no foreign key, since cards are deleted in bulk without Django's cascade.
    last_card = models.TextField(blank=True, editable=False)
    last_at = models.DateTimeField(null=True, editable=False)
    # The times that have gone by without a card since the last one was made, and why the latest did.
    skipped = models.PositiveIntegerField(default=0, editable=False)
    skipped_at = models.DateTimeField(null=True, editable=False)
    skip_reason = models.TextField(blank=True, editable=False)

    class Meta:
        indexes = [models.Index(fields=["next_at"], condition=Q(next_at__isnull=False), name="schedule_deadline")]

    def __str__(self) -> str:
        return self.title

    @property
    def description(self) -> str:
        return in_words(self.cron)

    @property
    def next_times(self) -> list[datetime]:
        """The next three, in the schedule's zone. One that is overdue is the first, and stands for all those missed."""
        if self.next_at is None:
            return []
        first = times_after(self.cron, self.timezone, self.next_at - timedelta(seconds=1), 1)
        return first + times_after(self.cron, self.timezone, max(self.next_at, now()), 2)

    @property
    def note(self) -> str | None:
        if not self.skipped:
            return None
        return f"Skipped {'once' if self.skipped == 1 else f'{self.skipped:,} times'} because {self.skip_reason}"
