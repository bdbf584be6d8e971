"""The Celery app. Messages carry ids only, and are safe to lose or repeat."""

from celery import Celery
from django.conf import settings

app = Celery("dispatcher")
app.add_defaults(
    lambda: {
        "broker_url": settings.REDIS_URL.replace("unix://", "redis+socket://"),
        "broker_connection_max_retries": None,
        "task_ignore_result": True,
        "task_publish_retry": False,
        "task_default_queue": "dispatch",
        # Without this, Django's integration reconnects to PostgreSQL around every task.
        "CELERY_DB_REUSE_MAX": 10**9,
        "beat_schedule": {
            "tick": {"task": "dispatch_queue.tasks.tick", "schedule": 1.0, "options": {"expires": 5}},
            "tidy": {"task": "dispatch_queue.tasks.tidy", "schedule": 600.0, "options": {"expires": 600}},
        },
    }
)
app.autodiscover_tasks()
app.set_default()
