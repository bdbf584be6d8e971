"""The Celery app. Messages carry ids only, and are safe to lose or repeat."""

from celery import Celery
from django.apps import apps
from django.conf import settings

from dispatcher_project.redis_urls import broker_options

# Celery's Django fix-up would reconnect to PostgreSQL around every task. It would also put the working directory
# first on the import path, where a user's own `api` or `core` would hide ours.
app = Celery("dispatcher", fixups=[])
app.add_defaults(
    lambda: {
        # These two, unlike broker_url, do not give way to another project's CELERY_BROKER_URL.
        "broker_read_url": settings.BROKER_URL,
        "broker_write_url": settings.BROKER_URL,
        # Nothing is delivered again after a crash, so Redis need not keep a copy of each message in flight.
        "broker_transport_options": {"ack_emulation": False, **broker_options(settings.REDIS_URL)},
        "broker_connection_max_retries": None,
        "task_ignore_result": True,
        "result_expires": None,  # Otherwise beat sends a daily task to clear results that are never stored.
        # No task is acknowledged late, so this cancels none. Without it, Celery warns at each lost connection.
        "worker_cancel_long_running_tasks_on_connection_loss": True,
        "task_publish_retry": False,
        "task_default_queue": "dispatch",
        "task_routes": {
            "dispatch_queue.tasks.wake": {"queue": "wake"},
            "dispatch_queue.tasks.tidy": {"queue": "jobs"},
            "dispatch_queue.webhooks.*": {"queue": "webhooks"},
            "core.jobs.tasks.run_job": {"queue": "jobs"},
        },
        # A line a second would bury everything else in Flower.
        "task_annotations": {
            name: {"send_events": False} for name in ("dispatch_queue.tasks.tick", "core.jobs.tasks.sweep_jobs")
        },
        "beat_schedule": {
            "tick": {"task": "dispatch_queue.tasks.tick", "schedule": 1.0, "options": {"expires": 5}},
            "tidy": {"task": "dispatch_queue.tasks.tidy", "schedule": 600.0, "options": {"expires": 600}},
            "jobs": {"task": "core.jobs.tasks.sweep_jobs", "schedule": 30.0, "options": {"expires": 30}},
        },
    }
)
app.autodiscover_tasks(lambda: [config.name for config in apps.get_app_configs()])
app.set_default()
