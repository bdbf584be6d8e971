from django.db import models
from django.utils import timezone


class StoredAnswer(models.Model):
    """The answer to a creating call that carried an Idempotency-Key, sealed with the caller's token."""

    id = models.TextField(primary_key=True, db_collation="C")
    request_digest = models.TextField()
    answer = models.BinaryField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        db_table = "api_receipt"
