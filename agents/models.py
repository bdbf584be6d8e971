from datetime import datetime

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models import Q
from django.db.models.functions import Least
from django.utils import timezone

from core import limits

valid_name = RegexValidator(
    r"\A[A-Za-z0-9][A-Za-z0-9._-]*\Z", "Use letters, digits, '.', '_' and '-', and start with a letter or digit."
)
COUNT = [MinValueValidator(1), MaxValueValidator(limits.NUMBER)]
BUDGET = [MinValueValidator(0), MaxValueValidator(limits.NUMBER)]


class Agent(models.Model):
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="agents", db_index=False)
    name = models.CharField(max_length=limits.NAME, validators=[valid_name])
    model = models.CharField(max_length=200, blank=True, help_text="The model it runs now. Scores are kept per model.")
    title = models.CharField(max_length=200, blank=True, default="", db_default="", help_text="Its job in the team.")
    reports_to = models.ForeignKey(
        "self", models.SET_NULL, null=True, blank=True, related_name="reports", help_text="Gets its questions first."
    )
    max_concurrent = models.PositiveIntegerField(
        null=True, blank=True, validators=COUNT, help_text="Offers and claims at once. Empty: as in the settings."
    )
    max_runs_per_day = models.PositiveIntegerField(
        null=True, blank=True, validators=BUDGET, help_text="Claims per day (UTC). Empty: as in the settings."
    )
    max_cost_per_day = models.FloatField(
        null=True, blank=True, validators=BUDGET, help_text="Reported cost per day (UTC). Empty: as in the settings."
    )
    webhook_url = models.CharField(max_length=2000, blank=True, help_text="Called when the agent is offered a card.")
    webhook_secret = models.CharField(max_length=100, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    last_seen = models.DateTimeField(null=True, editable=False)
    idle_since = models.DateTimeField(default=timezone.now, editable=False)
    # The actor that paused it, or empty.
    paused_by = models.TextField(blank=True, editable=False)
    paused_until = models.DateTimeField(null=True, editable=False)
    pause_reason = models.TextField(blank=True, editable=False)
    # The pause is for something that only a person can mend, such as a login.
    blocked = models.BooleanField(default=False, db_default=False, editable=False)
    # Offers that it has let expire since it was last heard from. Only a webhook agent's silence ends by itself.
    missed_offers = models.PositiveIntegerField(default=0, editable=False)
    silent = models.BooleanField(default=False, editable=False)
    silent_until = models.DateTimeField(null=True, editable=False)
    # The breaker. Both count from its last completed card; with `trips` above zero it gets one card at a time.
    failed_cards = ArrayField(models.TextField(), default=list, editable=False)
    trips = models.PositiveIntegerField(default=0, editable=False)
    tripped_until = models.DateTimeField(null=True, editable=False)
    usage_day = models.DateField(null=True, editable=False)
    runs_that_day = models.PositiveIntegerField(default=0, editable=False)
    cost_that_day = models.FloatField(default=0, editable=False)
    # Its latest result came without a cost, so a cost budget cannot stop it.
    omits_cost = models.BooleanField(default=False, db_default=False, editable=False)
    resumes_at = models.GeneratedField(
        expression=Least("paused_until", "silent_until", "tripped_until"),
        output_field=models.DateTimeField(null=True),
        db_persist=True,
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="agent_name_per_owner")]
        indexes = [models.Index(fields=["resumes_at"], condition=Q(resumes_at__isnull=False), name="agent_deadline")]

    def __str__(self) -> str:
        return self.name

    def is_paused(self, now: datetime) -> bool:
        return bool(self.paused_by) and (self.paused_until is None or self.paused_until > now)

    def is_away(self, now: datetime) -> bool:
        """Whether it is no use keeping a card for it."""
        return self.is_paused(now) or self.silent or self.tripped_until is not None


# SQL over an agent `a`, with the parameters `now` and `today`.
#: The same rule as `Agent.is_paused`.
IS_PAUSED = "(a.paused_by <> '' AND coalesce(a.paused_until > %(now)s, true))"
#: Nothing resets usage at midnight: the figures of an earlier day count as zero.
RUNS_TODAY = "(CASE WHEN a.usage_day = %(today)s THEN a.runs_that_day ELSE 0 END)"
COST_TODAY = "(CASE WHEN a.usage_day = %(today)s THEN a.cost_that_day ELSE 0 END)"
#: Null without a budget. The parameter `budget` is the owner's default.
COST_LEFT = f"(coalesce(a.max_cost_per_day, %(budget)s::float) - {COST_TODAY})"


def add_usage(runs: str = "0", cost: str = "0") -> str:
    """The SET clause that adds these SQL expressions to today's usage."""
    return f"usage_day = %(today)s, runs_that_day = {RUNS_TODAY} + {runs}, cost_that_day = {COST_TODAY} + {cost}"


class Token(models.Model):
    """An owner's or an agent's bearer token, of which only the SHA-256 is kept."""

    digest = models.CharField(max_length=64, unique=True, editable=False)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    agent = models.OneToOneField(Agent, models.CASCADE, null=True, blank=True, related_name="token")
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    def __str__(self) -> str:
        return f"token of {self.agent or self.owner}"


class Wait(models.Model):
    """A long poll in progress. The pass prefers an agent that has one."""

    id = models.TextField(primary_key=True, db_collation="C")
    owner_id = models.IntegerField(db_index=True)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="waits", db_constraint=False)
    until = models.DateTimeField()


class Score(models.Model):
    """How good a model is at a role, on any scale where larger is better."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="scores", db_index=False)
    model = models.CharField(max_length=200)
    role = models.CharField(max_length=limits.LABEL)
    score = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "role", "model"], name="one_score_per_model_and_role")]

    def __str__(self) -> str:
        return f"{self.model} at {self.role}"


class Record(models.Model):
    """How an agent has done at a role here."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="records", db_index=False)
    role = models.TextField()
    completed = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    rejected = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "role"], name="one_record_per_agent_and_role")]

    def __str__(self) -> str:
        return f"{self.agent} at {self.role}"
