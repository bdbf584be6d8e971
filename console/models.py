from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models

from boards.models import Board


class LoginAttempt(models.Model):
    """A login that has not succeeded. It is a row, so that every web process counts it, with or without Redis."""

    # The name is kept as a keyed hash, because people type passwords into that field by mistake.
    name_digest = models.CharField(max_length=64)
    address = models.TextField()
    at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["name_digest", "at"], name="login_attempt_by_name"),
            models.Index(fields=["address", "at"], name="login_attempt_by_address"),
        ]

    def __str__(self) -> str:
        return f"from {self.address}"


class Selection(models.Model):
    """The rows that a list of several pages had when it was drawn, so that an action on "all" means those."""

    digest = models.TextField(primary_key=True)
    ids = ArrayField(models.TextField())
    used_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.digest


class Visit(models.Model):
    """When a person last looked at a board's report."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    board = models.ForeignKey(Board, models.CASCADE, related_name="+")
    at = models.DateTimeField()
    # The end of the visit before. The report keeps starting there for as long as this visit lasts.
    since = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "board"], name="one_visit_per_user_and_board")]

    def __str__(self) -> str:
        return f"{self.user_id} on {self.board_id}"
