"""Celery's workers and beat."""

import logging
import os
import socket
import threading
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from celery import platforms
from celery.apps.beat import Beat
from celery.apps.worker import Worker
from celery.beat import ScheduleEntry, Scheduler, SchedulingError, Service
from celery.exceptions import SecurityWarning
from kombu import Connection

from dispatch_queue import health
from dispatcher_project import signals
from dispatcher_project.celery import app

#: The Celery queues of each kind of worker. One process can be several kinds.
QUEUES = {"worker": ["dispatch", "wake"], "webhooks": ["webhooks"], "jobs": ["jobs"]}
# Short tasks want no hand-over between processes. More workers are the way to more of them.
_SHORT_TASKS = {"pool_cls": "solo", "concurrency": 1, "prefetch_multiplier": 16}
# A process for each job, and none while idle, so that the memory of a large import goes back to the system.
_LONG_JOBS = {"pool_cls": "prefork", "autoscale": (2, 0), "prefetch_multiplier": 1, "max_tasks_per_child": 1}

logger = logging.getLogger(__name__)


class PersistentConnection(Connection):
    """Tries again every few seconds. Kombu's own pauses grow to 30, for which work would wait after an outage."""

    def ensure_connection(self, *args: Any, **options: Any) -> Any:
        return super().ensure_connection(*args, **{"interval_start": 0.5, "interval_max": 3, **options})


class StatelessScheduler(Scheduler):
    """Keeps no file, since what is due is in PostgreSQL."""

    _failing = False

    def apply_entry(self, entry: ScheduleEntry, producer: Any = None) -> None:
        # Celery would log a stack trace for every tick of an outage.
        try:
            self.apply_async(entry, producer=producer, advance=False)
        except SchedulingError as error:
            if not self._failing:
                logger.error("%s", error)
            self._failing = True
        else:
            self._failing = False

    def adjust(self, n: float, drift: float = 0) -> float:
        # Celery wakes 10 ms early and spins until the time comes: a hundredth of a core, at one tick a second.
        return n


app.amqp.Connection = PersistentConnection
# Celery would do the following in each child. Done here, the memory that it takes is shared.
app.loader.init_worker()
app.finalize()
app.amqp.router, app.backend, app.control, app.events  # noqa: B018
app.connection_for_read().get_transport_cls()
for _module in (
    *("concurrency.prefork", "concurrency.solo"),
    *("worker.autoscale", "worker.components", "worker.consumer.delayed_delivery", "worker.strategy"),
):
    import_module(f"celery.{_module}")
app.log.setup()
# The supervisor has named each process, and Celery would rename it.
platforms.set_process_title = lambda *_, **__: None
warnings.filterwarnings("ignore", category=SecurityWarning)  # About root, which is the operator's choice.


def run_worker(kinds: Sequence[str], pulse: Path | None, with_beat: bool) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Celery prints its shutdown notice there, and not to the log.
    signals.connect_heartbeat(kinds, pulse)
    if "jobs" in kinds:
        signals.connect_pool_upkeep()
    worker = Worker(
        app=app,
        hostname=f"{kinds[0]}-{os.getppid()}@{socket.gethostname()}",
        queues=[queue for kind in kinds for queue in QUEUES[kind]],
        quiet=True,
        redirect_stdouts=False,
        without_mingle=True,
        without_gossip=True,
        heartbeat_interval=health.RENEW_SECONDS,
        **(_LONG_JOBS if "jobs" in kinds else _SHORT_TASKS),
    )
    if with_beat:
        threading.Thread(target=_beat_or_exit, name="beat", daemon=True).start()
    worker.start()


def run_beat(pulse: Path | None) -> None:
    if pulse:
        signals.connect_beat_pulse(pulse)
    Beat(app=app, scheduler=StatelessScheduler, quiet=True, redirect_stdouts=False, socket_timeout=5).run()


def _beat_or_exit() -> None:
    """Only the end of its process makes the supervisor start it again."""
    try:
        Service(app, scheduler_cls=StatelessScheduler).start()
    except Exception:
        logger.exception("beat failed")
    os._exit(1)
