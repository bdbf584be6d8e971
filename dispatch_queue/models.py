from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from agents.models import BUDGET, COUNT
from core import limits, sql

SECONDS = [MinValueValidator(1), MaxValueValidator(limits.SECONDS)]


def _seconds(default: int | None, help_text: str) -> Any:
    optional = default is None
    return models.PositiveIntegerField(
        default=default, null=optional, blank=optional, validators=SECONDS, help_text=help_text
    )


def _names(help_text: str) -> Any:
    return ArrayField(models.CharField(max_length=limits.NAME), null=True, blank=True, help_text=help_text)


class Config(models.Model):
    """An owner's dispatch settings. An owner without a row has the defaults, and so is switched off."""

    owner = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")
    enabled = models.BooleanField(
        default=False, help_text="Hand out cards. Switching off withdraws offers; claims stay."
    )
    boards = _names("The boards to dispatch from. Null means all of them, and an empty list none.")
    agents = _names("The agents to dispatch to. Null means all of them, and an empty list none.")
    max_concurrent_per_agent = models.PositiveIntegerField(
        default=1, validators=COUNT, help_text="Offers and claims that one agent may have at once."
    )
    poll_seconds = _seconds(30, "How often to look for work that a change did not already start.")
    offer_seconds = _seconds(300, "How long an agent has to claim a card that it is offered.")
    lease_seconds = _seconds(14400, "How long a claim lasts without a heartbeat, unless the agent asks otherwise.")
    max_attempts = models.PositiveIntegerField(
        default=3, validators=COUNT, help_text="Failed or expired claims after which a card waits for a person."
    )
    retry_seconds = _seconds(30, "The pause after a card's first failure. It doubles with each further one.")
    breaker_failures = models.PositiveIntegerField(
        default=3, validators=COUNT, help_text="Different cards that an agent may fail in a row before it is paused."
    )
    breaker_seconds = _seconds(60, "That agent's first pause. It doubles each time its trial card fails.")
    max_running = models.PositiveIntegerField(
        null=True, blank=True, validators=COUNT, help_text="Offers and claims at once, over all boards and agents."
    )
    max_runs_per_agent_per_day = models.PositiveIntegerField(
        null=True, blank=True, validators=BUDGET, help_text="Claims after which an agent gets no offer until 00:00 UTC."
    )
    max_cost_per_agent_per_day = models.FloatField(
        null=True, blank=True, validators=BUDGET, help_text="The same for the cost that it reports."
    )
    ageing_seconds = _seconds(None, "Cards older than this go before all others, oldest first. Empty: never.")
    audit_retention_days = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(36500)],
        help_text="Delete audit entries older than this. Empty: keep them all.",
    )
    notify_url = models.CharField(max_length=2000, blank=True, help_text="Told once of each thing that needs a person.")

    notify_secret = models.CharField(max_length=100, blank=True, editable=False)
    # Cards created up to this time have been marked overdue.
    aged_until = models.DateTimeField(null=True, editable=False)
    polled_at = models.DateTimeField(null=True, editable=False)
    last_pass_at = models.DateTimeField(null=True, editable=False)
    last_pass_seconds = models.FloatField(default=0, editable=False)
    last_pass_assigned = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        verbose_name = verbose_name_plural = "dispatch settings"

    def __str__(self) -> str:
        return "Dispatch settings"

    @classmethod
    def of(cls, owner_id: int) -> "Config":
        return cls.from_row(owner_id, sql.row(READ_CONFIG, owner=owner_id))

    @classmethod
    def from_row(cls, owner_id: int, row: Sequence[Any] | None) -> "Config":
        """`row` is from `READ_CONFIG`. Without one, or with the nulls of an outer join, the defaults apply."""
        return cls.from_db("default", _COLUMNS, row) if row and row[0] else cls(owner_id=owner_id)


_COLUMNS = tuple(field.attname for field in Config._meta.concrete_fields)
READ_CONFIG = f"SELECT {sql.quoted(_COLUMNS)} FROM dispatch_queue_config WHERE owner_id = %(owner)s::int"


class Notice(models.Model):
    """Something that needs a person, kept while it does, so that the owner's webhook hears of it once."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    key = models.TextField()
    # As in the "needs a person" list.
    item = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "key"], name="one_notice_per_item")]

    def __str__(self) -> str:
        return self.key
