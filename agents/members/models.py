from django.conf import settings
from django.db import models
from django.utils import timezone


class Role(models.TextChoices):
    """`boards.access.may` says what each can do."""

    VIEWER = "viewer"
    REVIEWER = "reviewer"
    MANAGER = "manager"


class Member(models.Model):
    """Another account's place in an owner's workspace."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="members", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role.choices, default=Role.VIEWER)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["owner", "user"], name="one_role_per_workspace"),
            models.CheckConstraint(condition=~models.Q(user=models.F("owner")), name="owner_is_no_member"),
            models.CheckConstraint(condition=models.Q(role__in=Role.values), name="member_has_a_role"),
        ]

    def __str__(self) -> str:
        return self.user.username
