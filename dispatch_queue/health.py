"""Whether the database, the broker, the workers and beat all work. Each process leaves a mark in Redis that expires."""

from typing import Any

from django.db import Error

from core import broker, sql

TICK = "dispatch_queue.tasks.tick"
WORKERS = ("worker", "webhooks", "jobs")
#: How often a worker renews its mark.
RENEW_SECONDS = 2
_ALIVE_SECONDS = 5
_FAILED_TICK = "failed-tick"
_WRITABLE = "SELECT current_setting('transaction_read_only') = 'off' AS writable"


def note_alive(*parts: str) -> None:
    broker.attempt(lambda: [broker.client().set(_key(part), 1, ex=_ALIVE_SECONDS) for part in parts])


def note_failed_task(sender: Any, **_: Any) -> None:
    if sender.name == TICK:
        broker.attempt(lambda: broker.client().set(_key(_FAILED_TICK), 1, ex=RENEW_SECONDS))


def check() -> dict[str, bool]:
    try:
        database = sql.row(_WRITABLE).writable
    except Error:
        database = False
    names = (*WORKERS, "beat", _FAILED_TICK)
    found: Any = broker.attempt(lambda: broker.client().mget(map(_key, names)))
    marks = dict(zip(names, map(bool, found or [None] * len(names)), strict=True))
    # A worker that runs, but cannot reach a database which we can, keeps no deadline.
    if marks.pop(_FAILED_TICK) and database:
        marks["worker"] = False
    return {"database": database, "broker": found is not None, **marks}


def _key(name: str) -> str:
    return f"dispatcher:alive:{name}"
