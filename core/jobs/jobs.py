"""The caller's side of a job: starting it, and learning how it stands."""

import gzip
import io
import os
import time
import zlib
from typing import IO, Any

import orjson
from django.db import connection, transaction

from core import broker
from core.errors import Refusal, TooMany
from core.jobs import running, tasks
from core.jobs.models import FilePart, Job

MOST_WAITING = 20
_PART_BYTES = 1024 * 1024
_LOOK_SECONDS = 0.05
# A worker that is free starts a job in much less than this.
_WORKER_SECONDS = 5


def can_hand_over() -> bool:
    """A command that serves its own calls may have no worker, and no other process can see into a transaction."""
    return not (os.environ.get("DISPATCHER_IN_COMMAND") or connection.in_atomic_block)


def start(kind: str, owner_id: int, actor: str, arguments: dict[str, Any], file: IO[bytes] | None = None) -> Job:
    """`kind` is a key of `running.KINDS`."""
    if Job.objects.filter(owner_id=owner_id, finished_at=None).count() >= MOST_WAITING:
        raise TooMany("too_many_jobs", f"You have {MOST_WAITING} long jobs waiting. Try again when one has finished.")
    with transaction.atomic():
        job = Job.objects.create(kind=kind, owner_id=owner_id, actor=actor, arguments=arguments)
        if file:
            file.seek(0)
            while data := file.read(_PART_BYTES):
                FilePart.objects.create(job=job, data=zlib.compress(data, 1))
    broker.send(tasks.run_job, job.pk)
    return job


def wait(job: Job) -> Job:
    """Returns the job once it has finished. If no worker is there to run it, the caller's process does."""
    looked_at = time.monotonic()
    while first := running.next_in_line(job.pk):
        time.sleep(_LOOK_SECONDS)
        if time.monotonic() > looked_at + _WORKER_SECONDS:
            if not running.being_run():
                running.run(first)
            looked_at = time.monotonic()
    job.refresh_from_db()
    # The caller has the outcome now, and a dry run's is large.
    Job.objects.filter(pk=job.pk).delete()
    return job


def outcome(job: Job) -> Any:
    """The job's result. Raises its refusal."""
    return orjson.loads(open_result(job).read())


def open_result(job: Job) -> io.BufferedIOBase:
    """The same as a file of JSON, for a result that would take too much memory to parse."""
    if job.error:
        refusal = Refusal(job.error["code"], job.error["detail"], **job.error["extra"])
        refusal.status = job.error["status"]
        raise refusal
    return gzip.GzipFile(fileobj=io.BytesIO(job.result)) if job.result else io.BytesIO(b"null")


def describe(job: Job) -> dict[str, Any]:
    """Without the result."""
    if job.finished_at:
        state = "failed" if job.error else "done"
    else:
        state = "running" if job.pk in running.being_run() else "queued"
    told = broker.attempt(lambda: broker.client().get(running.progress_key(job.pk))) if state == "running" else None
    step, done, total = orjson.loads(told) if isinstance(told, bytes) else (None, 0, None)
    error = job.error and {name: job.error[name] for name in ("status", "code", "detail")}
    return {
        "id": job.pk,
        "kind": job.kind,
        "board": job.arguments.get("board"),
        "state": state,
        "step": step,
        "done": done,
        "total": total,
        "error": error,
        "created_at": job.created_at,
    }
