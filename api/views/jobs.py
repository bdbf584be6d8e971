"""How an owner's long jobs stand."""

from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any

from django.http import FileResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers

from api import problems
from api.base import ApiView, operation
from api.codec import encode, respond
from api.serializers import Fields, Problem, Strict
from boards import access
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


def may_be_a_job(answer: Any) -> Any:
    """Adds the answer 202 to the schema of a method that uses `JobView.answer_for`."""
    done = {200: answer} if answer else {204: None}
    return extend_schema(responses={**done, 202: JobState, ("default", problems.MEDIA_TYPE): Problem})


class JobView(ApiView):
    def answer_for(self, job: Job) -> Any:
        """The job's result, or at once the job itself for a caller that sent `Prefer: respond-async`."""
        if "respond-async" not in self.request.headers.get("Prefer", ""):
            return _with_result(job) if jobs.wait(job).result else jobs.outcome(job)
        answer = respond(jobs.describe(job), 202)
        answer["Location"] = f"/api/jobs/{job.pk}"
        return answer


class OneJob(ApiView):
    tag = "boards"

    @operation(JobState)
    def get(self, given: Fields, id: int) -> Any:
        """A long job's progress, and then its outcome
        It is kept for a day."""
        job = access.find(self.caller, Job, id)
        state = jobs.describe(job)
        return _with_result(job, encode(state)[:-1] + b',"result":', b"}") if state["state"] == "done" else state


def _with_result(job: Job, before: bytes = b"", after: bytes = b"") -> FileResponse:
    """Through a file, since a dry run lists all its cards, and those may take hundreds of megabytes to hold."""
    file = TemporaryFile()  # noqa: SIM115 (the response closes it)
    file.write(before)
    copyfileobj(jobs.open_result(job), file)
    file.write(after)
    file.seek(0)
    return FileResponse(file, content_type="application/json")
