"""What a board remembers of its imports, beside each card's own snapshot."""

from django.db import models

from boards.models import Board


class PlanText(models.Model):
    """A plan's header, or the text under one of its headings. Cards name it by digest, so it is stored once."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="+", db_index=False)
    digest = models.TextField(db_collation="C")
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["board", "digest"], name="plan_text_digest")]


class DeletedTask(models.Model):
    """An imported card that was deleted here, so that its file does not bring it back."""

    board = models.ForeignKey(Board, models.CASCADE, related_name="+")
    #: Empty for a card that version 0.1.0 deleted.
    key = models.TextField()
    source = models.JSONField()


class ImportChoices(models.Model):
    """What the owner has told imports onto this board, and need not say again."""

    board = models.OneToOneField(Board, models.CASCADE, primary_key=True, related_name="+")
    #: {"kind:value": meaning}, from `--map`.
    meanings = models.JSONField(default=dict)
    #: {a plan's digest: its path in its repository}.
    paths = models.JSONField(default=dict)
