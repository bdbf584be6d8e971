"""Whether the database, the broker, a worker and beat all work."""

from typing import Any

from celery import current_app
from celery.signals import before_task_publish
from django.db import Error

from core import broker, sql

TICK = "dispatch_queue.tasks.tick"
_ALIVE_SECONDS = 5


def note_alive(part: str) -> None:
    broker.attempt(lambda: broker.client().set(f"dispatcher:alive:{part}", 1, ex=_ALIVE_SECONDS))


@before_task_publish.connect(sender=TICK)
def _note_beat(headers: dict[str, Any], **_: Any) -> None:
    if not headers.get("probe"):
        note_alive("beat")


def check() -> dict[str, bool]:
    try:
        database = bool(sql.row("SELECT 1 AS one"))
    except Error:
        database = False
    marks: Any = broker.attempt(lambda: broker.client().mget("dispatcher:alive:worker", "dispatcher:alive:beat"))
    worker, beat = map(bool, marks or (None, None))
    if marks and not beat:
        # Without beat's ticks, a worker has nothing to show that it is there.
        broker.send(current_app.tasks[TICK], headers={"probe": True}, expires=_ALIVE_SECONDS)
    return {"database": database, "broker": marks is not None, "worker": worker, "beat": beat}
