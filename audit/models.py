from django.db import models


class Entry(models.Model):
    """One thing that happened. A trigger refuses updates, and deletes other than by retention.

    It holds names, not foreign keys, so that history outlives what it describes.
    """

    owner_id = models.IntegerField()
    at = models.DateTimeField()
    actor = models.TextField()
    action = models.TextField()
    board = models.TextField(blank=True)
    card = models.TextField(blank=True, db_collation="C")
    changes = models.JSONField(default=dict, blank=True)

    class Meta:
        verbose_name = "audit entry"
        verbose_name_plural = "audit log"
        indexes = [
            models.Index(fields=["owner_id", "id"], name="entry_by_owner"),
            models.Index(fields=["owner_id", "board", "id"], name="entry_by_board"),
            models.Index(fields=["owner_id", "action", "id"], name="entry_by_action"),
            models.Index(fields=["card", "id"], name="entry_by_card"),
        ]

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.card or self.board}".strip()
