from django.conf import settings
from django.db import models
from django.db.models import Q

from agents.models import Agent
from boards.models.board import Board
from boards.models.card import Card, Kind

LIVE = Q(ended_at__isnull=True)


class Outcome(models.TextChoices):
    COMPLETED = "completed"
    # Work that was sent back, and the review that did so.
    REJECTED = "rejected"
    APPROVED = "approved"
    SPLIT = "split"
    FAILED = "failed"
    RELEASED = "released"
    ASKED = "asked"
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
    kind = models.CharField(max_length=6, choices=Kind, default="work", db_default="work")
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
    tokens = models.BigIntegerField(null=True)
    # Why its result needs a person's review, whatever its board says.
    review = models.TextField(blank=True, default="", db_default="")
    # The answer to the question in `reason`.
    answer = models.TextField(blank=True, default="", db_default="")
    # The linked projects that the question was put to, if it went over the bus.
    project = models.TextField(blank=True, default="", db_default="")
    # The number of the last update that a heartbeat gave it.
    updates_given = models.PositiveIntegerField(default=0, db_default=0)
    # Its agent sent a heartbeat after its lease had run out, and so was cut off rather than dead.
    outlived = models.BooleanField(default=False, db_default=False)
    # Whether it cost its card an attempt.
    charged = models.BooleanField(default=False, db_default=False)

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


class Checked(models.Model):
    """A commit on a branch, and how the project's check went there."""

    branch = models.TextField(blank=True)
    commit = models.TextField(blank=True)
    check_command = models.TextField(blank=True)
    # Null if no check ran.
    check_passed = models.BooleanField(null=True)
    check_output = models.TextField(blank=True)

    class Meta:
        abstract = True


class Evidence(Checked):
    """What a run did to the code, as its agent reported it."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="evidence")
    diff = models.TextField(blank=True)
    diff_cut = models.BooleanField(default=False)
    # The git ref of work that did not land.
    saved = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.commit or self.saved


class BranchTip(Checked):
    """The latest that is known of the branch on which a board's work lands."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, related_name="tip")
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.branch} at {self.commit}"


class Update(models.Model):
    """A person's comment or edit that came after the run's claim, numbered from 1."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="updates", db_index=False)
    n = models.PositiveIntegerField()
    kind = models.TextField()
    author = models.TextField()
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "n"], name="update_of_run")]

    def __str__(self) -> str:
        return f"{self.kind} {self.n} of {self.run_id}"


class LogLine(models.Model):
    """One line of what an agent said and did, numbered from 1. Use it through boards.run_logs."""

    # No constraint: lines are written outside the owner's lock, and must not wait for a change that holds the run.
    run = models.ForeignKey(Run, models.CASCADE, related_name="log_lines", db_index=False, db_constraint=False)
    n = models.BigIntegerField()
    at = models.DateTimeField(db_index=True)
    text = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "n"], name="log_line_of_run")]

    def __str__(self) -> str:
        return self.text


class Uptime(models.Model):
    """One row: the latest time at which agents are known to have been able to reach this instance."""

    id = models.BooleanField(primary_key=True, default=True)
    reachable_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"reachable at {self.reachable_at}"
