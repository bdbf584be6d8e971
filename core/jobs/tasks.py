from datetime import timedelta

from celery import shared_task
from django.db import connection
from django.utils import timezone

from core import broker
from core.jobs import running
from core.jobs.models import Job
from core.threads import with_live_connection

KEPT = timedelta(days=1)


@shared_task
def run_job(job_id: int) -> None:
    try:
        if not with_live_connection(running.run, job_id):
            broker.send(run_job, job_id, countdown=1)
    finally:
        connection.close()


@shared_task
def sweep_jobs() -> None:
    """Queues again the jobs whose message was lost or whose worker died, and forgets old ones."""

    def sweep() -> None:
        Job.objects.filter(finished_at__lt=timezone.now() - KEPT).delete()
        for job_id in set(Job.objects.filter(finished_at=None).values_list("id", flat=True)) - running.being_run():
            broker.send(run_job, job_id)

    with_live_connection(sweep)
