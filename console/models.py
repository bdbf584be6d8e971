from django.db import models


class LoginAttempt(models.Model):
    """A login that has not succeeded. It is a row, so that every web process counts it, with or without Redis."""

    # Keyed, because people type passwords into the name field.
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
