"""Counts for /metrics. Counting is an addition in memory; once a second a process adds its counts to those in Redis.

The totals therefore start again with an emptied Redis, which Prometheus reads as a restart.
"""

import atexit
import os
import threading
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

from core import broker

KEY = "dispatcher:meters"
#: The upper bounds of every histogram's buckets, in seconds.
BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)
_SEND_AFTER = 1.0

_lock, _counted = threading.Lock(), threading.Event()
_unsent: defaultdict[str, float] = defaultdict(float)


def add(amounts: Mapping[str, float]) -> None:
    with _lock:
        if amounts and not _unsent:
            start_sending()
            _counted.set()
        for name, amount in amounts.items():
            _unsent[name] += amount


def observe(histogram: str, seconds: float) -> None:
    # Two machines' clocks can put the end before the start.
    add({f"{histogram}:{bisect_left(BOUNDS, seconds)}": 1, f"{histogram}:sum": max(seconds, 0)})


def totals() -> dict[str, float] | None:
    """Over all processes. None while Redis is away."""
    send()
    stored: Any = broker.attempt(lambda: broker.client().hgetall(KEY))
    return None if stored is None else {name.decode(): float(amount) for name, amount in stored.items()}


@atexit.register
def send() -> None:
    with _lock:
        amounts = dict(_unsent)
        _unsent.clear()
    if not amounts:
        return
    # A frozen Redis carries out later what it was sent, so counts go only to one that answers, and only once.
    if not broker.attempt(lambda: broker.client().ping()):
        add(amounts)
        return
    together = broker.client().pipeline()
    for name, amount in amounts.items():
        together.hincrbyfloat(KEY, name, amount)
    broker.attempt(together.execute)


@cache
def start_sending() -> None:
    # No thread can start once the interpreter is exiting.
    if threading.main_thread().is_alive():
        threading.Thread(target=_keep_sending, name="meters", daemon=True).start()


def _keep_sending() -> None:
    while _counted.wait():
        time.sleep(_SEND_AFTER)
        _counted.clear()
        send()


def _start_afresh() -> None:
    """A forked child inherits its parent's counts, but not the thread that would send them."""
    global _lock, _counted
    _lock, _counted = threading.Lock(), threading.Event()
    _unsent.clear()
    start_sending.cache_clear()


os.register_at_fork(after_in_child=_start_afresh)
