"""How an owner's long jobs stand."""

from typing import Any

from rest_framework import serializers

from api.base import ApiView, operation
from api.serializers import Fields, Strict
from core.errors import NotFound
from core.jobs import jobs
from core.jobs.models import Job


class JobState(Strict):
    id = serializers.IntegerField()
    kind = serializers.CharField()
    board = serializers.CharField(allow_null=True)
    state = serializers.CharField(help_text="queued, running, done or failed.")
    step = serializers.CharField(allow_null=True, help_text="What a running job is doing.")
    done = serializers.IntegerField(help_text="How much of the step is done.")
    total = serializers.IntegerField(allow_null=True)
    created_at = serializers.DateTimeField()
    error = serializers.JSONField(allow_null=True, help_text="The refusal of a failed job: status, code and detail.")
    result = serializers.JSONField(required=False, help_text="Once it is done: what its call would have answered.")


class OneJob(ApiView):
    tag = "boards"

    @operation(JobState)
    def get(self, given: Fields, id: int) -> Any:
        """A long job's progress, and then its outcome
        It is kept for a day."""
        if not (job := Job.objects.filter(owner_id=self.caller.owner_id, pk=id).first()):
            raise NotFound(f"job {id}")
        return jobs.describe(job) | ({"result": jobs.outcome(job)} if job.result else {})
