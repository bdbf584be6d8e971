"""Celery's workers and beat."""

import logging
import os
import socket
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

from celery import platforms, signals
from celery.apps.beat import Beat
from celery.apps.worker import Worker
from celery.beat import ScheduleEntry, Scheduler, SchedulingError
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from kombu import Connection

from dispatch_queue import health
from dispatcher_project.celery import app

POOLS = {
    # Passes and wakes are short and want no hand-over between processes. More workers are the way to more of them.
    "worker": {"queues": ["dispatch", "wake"], "pool_cls": "solo", "concurrency": 1, "prefetch_multiplier": 16},
    # Threads, so that tidying up never holds back a delivery.
    "webhooks": {"queues": ["webhooks"], "pool_cls": "threads", "concurrency": 4, "prefetch_multiplier": 256},
    # A process for each job, and none while idle, so that the memory of a large import goes back to the system.
    "jobs": {
        "queues": ["jobs"],
        "pool_cls": "prefork",
        "autoscale": (2, 0),
        "prefetch_multiplier": 1,
        "max_tasks_per_child": 1,
    },
}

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
app.loader.import_default_modules()
# Celery would do the following in each child. Done here, the memory that it takes is shared.
app.finalize()
app.amqp.router  # noqa: B018
app.connection_for_read().get_transport_cls()
for _module in (
    "celery.worker.consumer",
    "celery.worker.components",
    "celery.worker.autoscale",
    "celery.concurrency.prefork",
):
    import_module(_module)
# The supervisor has named each process, and Celery would rename it.
platforms.set_process_title = lambda *_, **__: None
# With a receiver here, Celery leaves our logging as it is.
signals.setup_logging.connect(lambda **_: None, weak=False)
warnings.filterwarnings("ignore", category=SecurityWarning)  # About root, which is the operator's choice.
warnings.filterwarnings("ignore", category=CPendingDeprecationWarning)  # About acks_late, which we do not use.


def run_worker(name: str) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Celery prints its shutdown notice there, and not to the log.
    signals.heartbeat_sent.connect(lambda **_: health.note_alive(name), weak=False)
    Worker(
        app=app,
        hostname=f"{name}-{os.getppid()}@{socket.gethostname()}",
        quiet=True,
        redirect_stdouts=False,
        without_mingle=True,
        without_gossip=True,
        heartbeat_interval=health.RENEW_SECONDS,
        **POOLS[name],
    ).start()


def run_beat() -> None:
    Beat(app=app, scheduler=StatelessScheduler, quiet=True, redirect_stdouts=False, socket_timeout=5).run()


def keep_pulse(file: Path, of_beat: bool) -> None:
    """Touches the file whenever beat or a worker gets a message through to Redis."""
    sign = signals.after_task_publish if of_beat else signals.heartbeat_sent
    sign.connect(lambda **_: file.touch(), weak=False)
