from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from agents.models import COUNT, Agent, valid_name
from core import limits


class Order(models.TextChoices):
    PRIORITY = "priority"
    SEQUENTIAL = "sequential"
    WAVES = "waves"


class Scope(models.TextChoices):
    WORK = "project_tasks", "Read, claim and comment"
    MANAGE = "project_tasks_manage", "Also create and edit"


class Board(models.Model):
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="boards", db_index=False)
    slug = models.CharField(max_length=limits.NAME, validators=[valid_name])
    name = models.CharField(max_length=200, blank=True)
    order = models.CharField(
        max_length=10,
        choices=Order,
        default=Order.PRIORITY,
        help_text="Priority gates nothing. Sequential runs one card at a time. Waves opens the lowest unfinished wave.",
    )
    advance_on = models.CharField(
        max_length=10,
        choices=[("in_review", "In review"), ("done", "Done")],
        default="in_review",
        help_text="The status at which the order moves past a card.",
    )
    review = models.BooleanField(default=False, help_text="Completed cards wait for a person to approve them.")
    reviewers = ArrayField(
        models.TextField(), default=list, db_default=[], blank=True, help_text="Agents that review in a person's place."
    )
    answers_questions = models.BooleanField(
        default=False, db_default=False, help_text="Questions from linked projects become cards for its agents."
    )
    context = models.TextField(
        blank=True, max_length=limits.BODY, help_text="Instructions that every agent gets with each card."
    )
    # [{"label" or "title": text, "agents": [name]}], in the form that boards.routing checks.
    routing = models.JSONField(default=list, blank=True)
    # The number of the rule whose cards have the route 0. See boards.routing.
    common_rule = models.PositiveSmallIntegerField(default=0, db_default=0, editable=False)
    agent_cards_claimable = models.BooleanField(
        default=False, help_text="Agents may make cards claimable. Otherwise only a person can."
    )
    max_running = models.PositiveIntegerField(
        null=True, blank=True, validators=COUNT, help_text="Offers and claims at once on this board."
    )
    max_in_review = models.PositiveIntegerField(
        null=True, blank=True, validators=COUNT, help_text="Offers stop before more cards than this await review."
    )
    # One of its cards has named a card of another board. No other board can be part of a cycle across boards.
    waits_elsewhere = models.BooleanField(default=False, db_default=False, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "slug"], name="board_slug_per_owner")]
        indexes = [models.Index(fields=["id"], condition=models.Q(answers_questions=True), name="board_answering")]

    def __str__(self) -> str:
        return self.name or self.slug


class Grant(models.Model):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="grants", db_index=False)
    board = models.ForeignKey(Board, models.CASCADE, related_name="grants")
    scope = models.CharField(max_length=20, choices=Scope, default=Scope.WORK)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "board"], name="one_grant_per_agent_and_board")]

    def __str__(self) -> str:
        return f"{self.agent} on {self.board}"
