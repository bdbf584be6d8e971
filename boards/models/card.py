from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Case, F, Func, Q, When
from django.utils import timezone

from agents.models import Agent
from boards.models.board import Board
from boards.models.readiness import CANDIDATE
from boards.terms import CLOSED, WAITING
from core import limits


class Status(models.TextChoices):
    BACKLOG = "backlog"
    OPEN = "open"
    TODO = "todo"
    READY = "ready"
    IN_PROGRESS = "in_progress"
    IN_REVIEW = "in_review"
    BLOCKED = "blocked"
    DONE = "done"
    CANCELLED = "cancelled"


class Hold(models.TextChoices):
    MANUAL = "manual"
    BACKLOG = "backlog"
    DRAINED = "drained"
    ATTEMPTS = "attempts"
    QUESTION = "question"


class Kind(models.TextChoices):
    """What a run is for. Only work may change anything. A card is never a review: that is a run on the card itself."""

    WORK = "work"
    REVIEW = "review"
    ANSWER = "answer"


class Reservation(models.TextChoices):
    """Who gets a waiting card until its `reserved_until`."""

    AUTHOR = "author", "Only the agent in returns_to"
    OTHERS = "others", "Only agents that are not in failed_by"
    LAST = "last", "Agents in failed_by only when they have nothing else to do"


#: `CLOSED`, for SQL.
CLOSED_SQL = str(CLOSED)
#: The stage of a card that its board's order does not gate.
UNGATED = -1
#: A lane is `pinned agent's id * LANE_BASE + route`.
LANE_BASE = 1000
#: The route of a card that answers a question. No routing rule has this number.
ANSWER_ROUTE = LANE_BASE - 1
OVERDUE_RANK = 2**31 - 1


def _agent_link() -> "models.ForeignKey[Agent | None, Agent | None]":
    # No index or constraint: these change on the hot path, and deleting an agent clears them under the owner's lock.
    return models.ForeignKey(
        Agent, models.SET_NULL, null=True, blank=True, related_name="+", db_index=False, db_constraint=False
    )


class Card(models.Model):
    """A piece of work, and its own place in the queue. Change it only through boards.lifecycle."""

    id = models.TextField(primary_key=True, editable=False, db_collation="C")
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False, db_constraint=False
    )
    board = models.ForeignKey(Board, models.CASCADE, related_name="cards", db_index=False)
    key = models.CharField(max_length=limits.KEY, blank=True, help_text="Your own id for it, unique on its board.")
    title = models.CharField(max_length=limits.TITLE)
    body = models.TextField(blank=True, max_length=limits.BODY)
    status = models.CharField(max_length=11, choices=Status, default="todo")
    priority = models.IntegerField(default=0, help_text="Larger goes first.")
    labels = ArrayField(models.TextField(), default=list, blank=True)
    position = models.PositiveIntegerField(blank=True, help_text="Its place on a sequential board.")
    wave = models.PositiveIntegerField(null=True, blank=True)
    not_before = models.DateTimeField(null=True, blank=True)
    assignee = _agent_link()
    pinned = models.BooleanField(default=False, help_text="A person chose the assignee.")
    hold = models.CharField(max_length=8, choices=Hold, blank=True)
    hold_reason = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    updated_at = models.DateTimeField(default=timezone.now, editable=False)
    # What the last import said of this card, so that the next can tell the file's edits from ours.
    source = models.JSONField(null=True, editable=False)

    offered = models.BooleanField(default=False, editable=False)
    claimed_by = _agent_link()
    # The latest claim, for as long as a late result from it could count.
    last_run = models.TextField(blank=True, editable=False)
    attempts = models.PositiveIntegerField(default=0, editable=False)
    releases = models.PositiveIntegerField(default=0, editable=False)
    # Releases by an agent that had paused, releases that were nobody's fault, and questions.
    pauses = models.PositiveIntegerField(default=0, db_default=0, editable=False)
    interruptions = models.PositiveIntegerField(default=0, db_default=0, editable=False)
    questions = models.PositiveIntegerField(default=0, db_default=0, editable=False)
    reservation = models.CharField(max_length=6, choices=Reservation, default="", db_default="", editable=False)
    reserved_until = models.DateTimeField(null=True, default=None, db_default=None, editable=False)
    # Agents that failed or released it, and the one whose rejected work or answered question it is.
    failed_by = ArrayField(models.BigIntegerField(), default=list, editable=False)
    returns_to = models.BigIntegerField(null=True, editable=False)
    # When a back-off or `not_before` ends. The sweep clears it then, so that the queue's index needs no clock.
    due_at = models.DateTimeField(null=True, editable=False)
    overdue = models.BooleanField(default=False, editable=False)
    open_blockers = models.PositiveIntegerField(default=0, editable=False)

    kind = models.CharField(max_length=6, choices=Kind, default="work", db_default="work", editable=False)
    # The card that it was split from, or whose question it answers.
    parent = models.ForeignKey(
        "self",
        models.DO_NOTHING,
        null=True,
        editable=False,
        related_name="children",
        db_index=False,
        db_constraint=False,
    )
    depth = models.PositiveSmallIntegerField(default=0, db_default=0, editable=False)
    subtasks = models.PositiveSmallIntegerField(default=0, db_default=0, editable=False)
    # It is in review, and an agent is to give the verdict. It stays `offered` for as long as that run is live.
    awaits_reviewer = models.BooleanField(default=False, db_default=False, editable=False)
    # Who may not review it: its authors, and reviewers that keep giving no verdict.
    barred = ArrayField(models.BigIntegerField(), default=list, db_default=[], editable=False)
    rejections = models.PositiveSmallIntegerField(default=0, db_default=0, editable=False)
    # The agent or the projects that have its open question. Empty if a person has it.
    asked_of = models.TextField(blank=True, default="", db_default="", editable=False)
    # When an escalated question goes on to a person, if this card has not been claimed to answer it.
    answer_by = models.DateTimeField(null=True, default=None, db_default=None, editable=False)
    # One of its runs has asked a question on the bus.
    used_bus = models.BooleanField(default=False, db_default=False, editable=False)

    # Worked out from the fields above and the board, by boards.derived.
    folded_key = models.TextField(blank=True, editable=False, db_collation="C")
    folded_labels = ArrayField(models.TextField(), default=list, editable=False)
    claimable = models.BooleanField(default=False, editable=False)
    role = models.TextField(blank=True, editable=False)
    route = models.PositiveSmallIntegerField(default=0, editable=False)
    stage = models.IntegerField(default=UNGATED, editable=False)

    candidate = models.GeneratedField(
        expression=CANDIDATE,
        output_field=models.BooleanField(),
        db_persist=True,
    )
    # Cards of one board and lane suit the same agents, so the pass skips a busy agent's cards without reading them.
    lane = models.GeneratedField(
        expression=Case(
            When(pinned=True, then=F("assignee") * LANE_BASE), default=0, output_field=models.BigIntegerField()
        )
        + F("route"),
        output_field=models.BigIntegerField(),
        db_persist=True,
    )
    rank = models.GeneratedField(
        expression=Case(When(overdue=True, then=OVERDUE_RANK), default=F("priority")),
        output_field=models.IntegerField(),
        db_persist=True,
    )
    # Without `claimable` and `blocked-on:` labels, and null if none is left, so most cards stay out of `card_by_label`.
    indexed_labels = models.GeneratedField(
        expression=Func("folded_labels", function="boards_indexed_labels"),
        output_field=ArrayField(models.TextField()),
        db_persist=True,
        null=True,
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["folded_key", "board"], condition=~Q(folded_key=""), name="card_key"),
            models.CheckConstraint(condition=Q(pinned=False) | Q(assignee__isnull=False), name="pin_needs_agent"),
        ]
        indexes = [
            # The queue: the pass lists each board's lanes from it, then reads only their heads.
            models.Index(
                fields=["board", "stage", "lane", "-rank", "created_at", "id"],
                condition=Q(candidate=True, offered=False),
                name="card_queue",
            ),
            # The lowest unfinished stage, and counts by status.
            models.Index(fields=["board", "status", "stage"], name="card_by_status"),
            models.Index(fields=["board", "position"], name="card_by_position"),
            # Lists, and ageing.
            models.Index(fields=["owner", "created_at", "id"], name="card_by_age"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="card_deadline"),
            models.Index(fields=["reserved_until"], condition=Q(reserved_until__isnull=False), name="card_reserved"),
            # The few cards that dispatch_queue.attention has to look at one by one.
            models.Index(
                fields=["board"],
                condition=Q(status__in=WAITING) & (Q(claimable=False) | Q(returns_to__isnull=False) | Q(pauses__gt=0)),
                name="card_stalling",
            ),
            # Each search reads the whole pending list, so that is kept short.
            GinIndex(
                fields=["indexed_labels"],
                condition=Q(indexed_labels__isnull=False),
                gin_pending_list_limit=256,
                name="card_by_label",
            ),
            models.Index(
                fields=["assignee", "created_at"], condition=Q(assignee__isnull=False), name="card_by_assignee"
            ),
            models.Index(fields=["owner", "hold", "created_at"], condition=~Q(hold=""), name="card_held"),
            models.Index(
                fields=["board", "-rank", "created_at", "id"],
                condition=Q(awaits_reviewer=True, offered=False),
                name="card_review_queue",
            ),
            models.Index(fields=["parent"], condition=Q(parent__isnull=False), name="card_by_parent"),
            models.Index(fields=["answer_by"], condition=Q(answer_by__isnull=False), name="card_escalated"),
        ]

    def __str__(self) -> str:
        return f"{self.key} {self.title}".strip()

    @property
    def ref(self) -> str:
        """What a command or a `blocked-on:` label calls it."""
        return self.key or self.id


def name_of(key: str, title: str) -> str:
    """What a sentence calls a card."""
    return key or f"'{title[:60]}'"


class Dependency(models.Model):
    """One `blocked-on:` label. `blocker` is empty while no card on `board` answers to `ref`."""

    # Triggers do the work of foreign keys for `card` and `blocker`, many rows at once.
    card = models.ForeignKey(Card, models.CASCADE, related_name="dependencies", db_index=False, db_constraint=False)
    board = models.ForeignKey(Board, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    ref = models.TextField(db_collation="C")
    blocker = models.ForeignKey(
        Card, models.SET_NULL, null=True, related_name="dependents", db_index=False, db_constraint=False
    )
    # The waiting card's own board, if that is not `board`.
    from_board = models.BigIntegerField(null=True, editable=False)

    class Meta:
        verbose_name_plural = "dependencies"
        indexes = [
            models.Index(fields=["card"], name="dependency_of_card"),
            models.Index(fields=["blocker"], name="dependency_on_card"),
            models.Index(fields=["board", "ref"], condition=Q(blocker__isnull=True), name="dependency_unknown"),
            models.Index(
                fields=["from_board", "board"], condition=Q(from_board__isnull=False), name="dependency_across"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.card_id} waits for {self.ref}"


class Comment(models.Model):
    card = models.ForeignKey(Card, models.CASCADE, related_name="comments", db_index=False)
    author = models.TextField()
    body = models.TextField(max_length=limits.COMMENT)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        indexes = [models.Index(fields=["card", "id"], name="comment_by_card")]

    def __str__(self) -> str:
        return f"{self.author} on {self.card_id}"
