"""The worker's side of a job. Its changes and its outcome commit together, so it takes effect once or not at all."""

import gzip
import logging
import zlib
from tempfile import TemporaryFile
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db import InterfaceError, OperationalError, transaction
from django.db.models import F
from django.utils import timezone
from django.utils.module_loading import import_string

from core import broker, sql
from core.change import OwnerBusy, may_wait
from core.errors import Refusal, from_validation
from core.jobs.models import FilePart, Job

#: The function that does each kind of job. It takes the job, its file and a `Progress`, and returns JSON.
KINDS = {"import": "boards.importers.uploads.run_job"} | dict.fromkeys(
    ("hold", "resume", "rerun", "edit", "delete", "rebalance", "delete_board"), "dispatch_queue.bulk.run_job"
)
# A job that kills its process, by taking too much memory for example, must not do so for ever.
MOST_STARTS = 3

# PostgreSQL frees the lock when a worker dies.
_LOCK = "SELECT pg_try_advisory_xact_lock(20, %(job)s::int) AS taken"
_LOCKED = """
SELECT objid::int AS job FROM pg_locks WHERE locktype = 'advisory' AND classid = 20 AND objsubid = 2
AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_NEXT = """
SELECT min(id) AS id FROM jobs_job
WHERE finished_at IS NULL AND owner_id = (SELECT owner_id FROM jobs_job WHERE id = %(job)s AND finished_at IS NULL)
"""

logger = logging.getLogger(__name__)


def being_run() -> set[int]:
    return {row.job for row in sql.rows(_LOCKED)}


def progress_key(job_id: int) -> str:
    """Progress is kept in Redis, since nobody sees what the job writes to PostgreSQL until it ends."""
    return f"job:{job_id}:progress"


def next_in_line(job_id: int) -> int | None:
    """An owner's jobs run in the order in which they were asked for. None if this one has finished."""
    return sql.row(_NEXT, job=job_id).id


def run(job_id: int) -> bool:
    """Returns False if the job has to wait for another long job of its owner. It is harmless to repeat."""
    unfinished = Job.objects.filter(pk=job_id, finished_at=None)
    if next_in_line(job_id) not in (job_id, None):
        return False
    # The count commits first, so that it outlives a process that the job kills.
    with transaction.atomic():
        if not (sql.row(_LOCK, job=job_id).taken and unfinished.update(starts=F("starts") + 1)):
            return True
    # Waiting would keep a worker from other owners' jobs.
    patience = may_wait.set(False)
    try:
        with transaction.atomic():
            if not sql.row(_LOCK, job=job_id).taken:
                raise OwnerBusy
            if job := unfinished.first():
                unfinished.update(**_outcome(job), finished_at=timezone.now())
                FilePart.objects.filter(job=job_id).delete()
    except OwnerBusy:
        unfinished.update(starts=F("starts") - 1)
        return False
    finally:
        may_wait.reset(patience)
    return True


def _outcome(job: Job) -> dict[str, Any]:
    def progress(step: str, done: int, total: int | None) -> None:
        broker.attempt(lambda: broker.client().set(progress_key(job.pk), orjson.dumps([step, done, total]), ex=3600))

    if job.starts > MOST_STARTS:
        return _failure(f"The job was cut off {MOST_STARTS} times, perhaps for lack of memory.")
    try:
        with TemporaryFile() as file, transaction.atomic():
            for data in (
                FilePart.objects.filter(job=job).order_by("id").values_list("data", flat=True).iterator(chunk_size=4)
            ):
                file.write(zlib.decompress(data))
            file.seek(0)
            result = import_string(KINDS[job.kind])(job, file, progress)
            return {"result": None if result is None else gzip.compress(orjson.dumps(result), 1)}
    except (Refusal, ValidationError) as error:
        refusal = error if isinstance(error, Refusal) else from_validation(error)
        return {"error": {name: getattr(refusal, name) for name in ("status", "code", "detail", "extra")}}
    except (OwnerBusy, OperationalError, InterfaceError):
        raise  # These pass, so the job is tried again.
    except Exception:
        logger.exception("Job %s failed", job.pk)
        return _failure("The job failed. The worker's log has the cause.")


def _failure(why: str) -> dict[str, Any]:
    return {"error": {"status": 500, "code": "job_failed", "detail": f"{why} Nothing was changed.", "extra": {}}}
