from datetime import datetime, timedelta

from django.conf import settings
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from agents.models import COUNT
from boards.models import Board
from core import limits

CONNECTED_FOR = timedelta(minutes=15)
QUESTION_LIFE = timedelta(hours=24)
LIMIT_WINDOW = timedelta(hours=24)


def heard_lately(last_seen: datetime | None, now: datetime) -> bool:
    return last_seen is not None and last_seen > now - CONNECTED_FOR


class Project(models.Model):
    """A board's identity on the bus. A board has none until its first token is made."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, related_name="project")
    digest = models.CharField(max_length=64, editable=False)
    # Gives the token only together with SECRET_KEY, which is not in the database: see bus.identity.
    salt = models.CharField(max_length=64, editable=False)
    minted_at = models.DateTimeField()
    last_seen = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest"], name="project_by_digest")]

    def __str__(self) -> str:
        return str(self.board)

    @property
    def connected(self) -> bool:
        return heard_lately(self.last_seen, timezone.now())


class Repo(models.Model):
    """A folder whose .mcp.json names a project. Only the `link` command makes one."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="repos")
    path = models.TextField(editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["path"], name="one_project_per_repo")]

    def __str__(self) -> str:
        return self.path


class Link(models.Model):
    """A person's consent that two projects ask each other questions, in both directions."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="links")
    first = models.ForeignKey(Board, models.CASCADE, related_name="+", db_index=False)
    second = models.ForeignKey(Board, models.CASCADE, related_name="+")
    daily_limit = models.PositiveIntegerField(
        default=limits.QUESTIONS_PER_DAY, validators=COUNT, help_text="New questions in 24 hours, both ways together."
    )
    # The first question after one window has ended opens the next.
    window_ends_at = models.DateTimeField(default=timezone.now, editable=False)
    asked_in_window = models.PositiveIntegerField(default=0, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["first", "second"], name="one_link_per_pair"),
            models.CheckConstraint(condition=Q(first__lt=F("second")), name="link_ends_in_order"),
        ]

    def __str__(self) -> str:
        return " and ".join(self.boards)

    @property
    def boards(self) -> list[str]:
        return [self.first.slug, self.second.slug]

    @property
    def at_limit(self) -> bool:
        return self.asked_in_window >= self.daily_limit and self.window_ends_at > timezone.now()


class Status(models.TextChoices):
    PENDING = "pending"
    ANSWERED = "answered"
    EXPIRED = "expired"
    CLOSED = "closed"


OPEN = Q(status=Status.PENDING)


class Question(models.Model):
    id = models.CharField(primary_key=True, max_length=20, db_collation="C", editable=False)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="questions", db_index=False)
    asker = models.ForeignKey(Board, models.SET_NULL, null=True, related_name="questions_asked", db_index=False)
    target = models.ForeignKey(Board, models.SET_NULL, null=True, related_name="questions_received", db_index=False)
    # The slugs at the time, since a question outlives its boards.
    from_project = models.TextField()
    to_project = models.TextField()
    question = models.TextField()
    # A hash of the asker and the text, for as long as the question is open.
    digest = models.CharField(max_length=64, null=True, editable=False)
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    answer = models.TextField(blank=True, db_default="")
    answered_by = models.TextField(blank=True, db_default="")
    reason = models.TextField(blank=True, db_default="", help_text="Why it ended without an answer.")
    asked_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True, blank=True)
    # Until when an `ask_agent` call means to wait for the outcome.
    awaited_until = models.DateTimeField(editable=False)
    reported_at = models.DateTimeField(null=True, blank=True, help_text="When the asker was given the outcome.")
    taken_at = models.DateTimeField(null=True, editable=False, help_text="When a session first read it.")
    # Ids, without constraints: the card whose run asked it, the run that ended to wait for it, and the card made of it.
    asking_card = models.TextField(blank=True, db_default="", editable=False)
    parked_run = models.TextField(blank=True, db_default="", editable=False)
    answer_card = models.TextField(blank=True, db_default="", editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["digest", "target"], condition=Q(digest__isnull=False), name="question_open_once"
            ),
            models.CheckConstraint(
                condition=OPEN & Q(ended_at=None, reported_at=None) | ~OPEN & Q(ended_at__isnull=False, digest=None),
                name="question_ends_with_a_time",
            ),
            models.CheckConstraint(
                condition=~OPEN | Q(asker__isnull=False, target__isnull=False), name="open_question_has_both_ends"
            ),
        ]
        # No two conditions are worded alike, so each hot statement can use only its own index. Open questions are so
        # few at most times that the planner would take any index of them for empty, and read all of it.
        indexes = [
            # The owner's list, and trimming.
            models.Index(fields=["owner", "asked_at"], name="question_by_owner"),
            # check_messages: a project's open questions, its unreported outcomes, and replay.
            models.Index(fields=["target", "asked_at"], condition=Q(ended_at=None), name="question_open"),
            models.Index(
                fields=["asker", "ended_at"],
                condition=Q(ended_at__isnull=False, reported_at=None),
                name="question_unreported",
            ),
            models.Index(
                fields=["asker", "reported_at"], condition=Q(reported_at__isnull=False), name="question_reported"
            ),
            # The tick.
            models.Index(fields=["expires_at"], condition=OPEN, name="question_by_deadline"),
            models.Index(fields=["asking_card"], condition=Q(asking_card__gt=""), name="question_of_card"),
            models.Index(fields=["answer_card"], condition=Q(answer_card__gt=""), name="question_as_card"),
        ]

    def __str__(self) -> str:
        return self.id
