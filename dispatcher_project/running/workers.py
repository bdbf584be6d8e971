"""Celery's workers and beat."""

import os
import socket
import warnings
from pathlib import Path

from celery import signals
from celery.apps.beat import Beat
from celery.apps.worker import Worker
from celery.exceptions import SecurityWarning

from dispatcher_project.celery import app

POOLS = {
    # Passes and wakes are short and want no hand-over between processes. More workers are the way to more of them.
    "worker": {"queues": ["dispatch", "wake"], "pool_cls": "solo", "concurrency": 1, "prefetch_multiplier": 16},
    # Deliveries wait on other people's servers.
    "webhooks": {"queues": ["webhooks"], "pool_cls": "threads", "concurrency": 16, "prefetch_multiplier": 64},
}

app.loader.import_default_modules()
# With a receiver here, Celery leaves our logging as it is.
signals.setup_logging.connect(lambda **_: None, weak=False)
warnings.filterwarnings("ignore", category=SecurityWarning)  # About root, which is the operator's choice.


def run_worker(name: str) -> None:
    Worker(
        app=app,
        hostname=f"{name}-{os.getppid()}@{socket.gethostname()}",
        quiet=True,
        redirect_stdouts=False,
        without_mingle=True,
        without_gossip=True,
        heartbeat_interval=10,
        **POOLS[name],
    ).start()


def run_beat() -> None:
    # This scheduler keeps no file: what is due is in PostgreSQL.
    Beat(app=app, scheduler="celery.beat:Scheduler", quiet=True, redirect_stdouts=False, socket_timeout=5).run()


def keep_pulse(file: Path, of_beat: bool) -> None:
    """Touches the file whenever beat or a worker gets a message through to Redis."""
    sign = signals.after_task_publish if of_beat else signals.heartbeat_sent
    sign.connect(lambda **_: file.touch(), weak=False)
