from django.conf import settings
from django.db import models
from django.db.models import Q

from agents.models import Agent
from boards.models.board import Board
from boards.models.card import Card

LIVE = Q(ended_at__isnull=True)


class Outcome(models.TextChoices):
    COMPLETED = "completed"
    REJECTED = "rejected"
    FAILED = "failed"
    RELEASED = "released"
    EXPIRED = "expired"
    # Ended by a change to the card, the agent, the grant or the config: an offer is withdrawn, a claim cancelled.
    WITHDRAWN = "withdrawn"
    CANCELLED = "cancelled"


class Run(models.Model):
    """One offer or claim of one card by one agent. It is a claim from `claimed_at`, and live until `ended_at`."""

    id = models.TextField(primary_key=True, db_collation="C")
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False, db_constraint=False
    )
    # A run outlives its card and board, so that the agent's next call can be told what happened.
    board = models.ForeignKey(Board, models.SET_NULL, null=True, related_name="+", db_index=False, db_constraint=False)
    card = models.ForeignKey(Card, models.SET_NULL, null=True, related_name="runs", db_index=False)
    agent = models.ForeignKey(
        Agent, models.SET_NULL, null=True, related_name="runs", db_index=False, db_constraint=False
    )
    agent_name = models.TextField()
    started_at = models.DateTimeField()
    seen = models.BooleanField(default=False)
    claimed_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField()
    lease_seconds = models.PositiveIntegerField(default=0)
    # The status that the card goes back to if the claim comes to nothing.
    waiting_status = models.TextField(blank=True)
    idempotency_key = models.TextField(blank=True)
    ended_at = models.DateTimeField(null=True)
    outcome = models.CharField(max_length=9, choices=Outcome, blank=True)
    reason = models.TextField(blank=True)
    result = models.TextField(blank=True)
    cost = models.FloatField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["card"], condition=LIVE, name="one_live_run_per_card"),
            models.UniqueConstraint(
                fields=["idempotency_key", "agent"], condition=~Q(idempotency_key=""), name="run_idempotency"
            ),
            models.CheckConstraint(
                condition=(LIVE & Q(outcome="")) | (~LIVE & ~Q(outcome="")), name="ended_runs_have_an_outcome"
            ),
        ]
        indexes = [
            models.Index(fields=["card", "started_at"], name="run_by_card"),
            models.Index(fields=["agent"], condition=LIVE, name="run_live_by_agent"),
            models.Index(fields=["board"], condition=LIVE, name="run_live_by_board"),
            models.Index(fields=["expires_at"], condition=LIVE, name="run_deadline"),
            # Throughput, and trimming.
            models.Index(fields=["owner", "ended_at"], condition=~LIVE, name="run_by_end"),
        ]

    def __str__(self) -> str:
        return self.id

    @property
    def state(self) -> str:
        return self.outcome or ("claimed" if self.claimed_at else "offered")
