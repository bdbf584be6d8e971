from django.conf import settings
from django.db import models
from django.utils import timezone


class Job(models.Model):
    """Its file and its outcome pass through PostgreSQL, so the web process and the worker need share no disk."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_constraint=False)
    actor = models.TextField()
    kind = models.TextField()
    arguments = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)
    #: How many times a process began it and neither finished nor gave it back.
    starts = models.PositiveSmallIntegerField(default=0)
    finished_at = models.DateTimeField(null=True)
    #: JSON in gzip, as a dry run's may be many megabytes. Null if the job gives nothing back.
    result = models.BinaryField(null=True)
    #: A refusal: {status, code, detail, extra}.
    error = models.JSONField(null=True)


class FilePart(models.Model):
    job = models.ForeignKey(Job, models.CASCADE, related_name="parts")
    data = models.BinaryField()
