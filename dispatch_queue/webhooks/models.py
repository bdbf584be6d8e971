from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils import timezone

from core.errors import Invalid
from dispatch_queue.webhooks import addresses


class AllowedHost(models.Model):
    """A host that any owner's webhooks may call although its address is loopback or private."""

    host = models.CharField(
        max_length=300, unique=True, help_text="A name or address, such as agents.internal or 127.0.0.1:9000."
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        verbose_name = "allowed webhook host"
        ordering = ["host"]

    def __str__(self) -> str:
        return self.host

    def clean(self) -> None:
        try:
            self.host = addresses.host_entry(self.host)
        except Invalid as refusal:
            raise ValidationError({"host": refusal.detail}) from None


class Delivery(models.Model):
    """The tries at getting one message to one URL. What is to be sent is read from the offers and notices."""

    pk = models.CompositePrimaryKey("message", "receiver")
    message = models.TextField(db_collation="C")
    # A digest of the owner, agent, URL and secret, so that a corrected URL or secret gets a fresh set of tries.
    receiver = models.TextField(db_collation="C")
    owner_id = models.IntegerField()
    attempts = models.PositiveIntegerField()
    tried_at = models.DateTimeField()
    sending = models.BooleanField()
    # Null once delivered or given up. While sending, when to assume that the sender died.
    due_at = models.DateTimeField(null=True)
    # Cleared when the receiver accepts any message.
    error = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["receiver"], condition=Q(sending=True), name="delivery_in_flight"),
            models.Index(fields=["owner_id", "receiver"], condition=~Q(error=""), name="delivery_failing"),
        ]

    def __str__(self) -> str:
        return self.message
