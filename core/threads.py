"""The fixed sets of threads on which a web process does its database work. Waiting happens outside them."""

import asyncio
import threading
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import psycopg
from django.db import DatabaseError, InterfaceError, connections

from core.change import OwnerBusy, may_wait

T = TypeVar("T")
_Job = tuple[Future[Any], Callable[[], Any]]
BUSY_PAUSE = 0.1
# PostgreSQL reports these to its client unasked.
_READ_ONLY_SIGNS = (b"in_hot_standby", b"default_transaction_read_only")

#: The owner whose request is being served. Work for callers who are not known yet counts as one more owner's.
serving: ContextVar[int | None] = ContextVar("serving", default=None)


class Pool:
    """Owners take turns, and the last free thread goes only to one who has none. So no owner can hold up the rest."""

    def __init__(self, name: str, size: int, *, waits_for_owner: bool = False) -> None:
        # A stack, so that the same few threads do most of the work: each one's plans take 4 MB in PostgreSQL.
        self._idle = [ThreadPoolExecutor(1, name, lambda: may_wait.set(waits_for_owner)) for _ in range(size)]
        self._lock = threading.Lock()
        self._running: Counter[int | None] = Counter()
        self._queued: dict[int | None, deque[_Job]] = {}

    async def run(self, work: Callable[..., T], *args: Any) -> T:
        """Runs `work` on a thread. If its owner is in a long job it is run again later, holding no thread meanwhile."""
        while True:
            outcome: Future[T] = Future()
            with self._lock:
                job = (outcome, partial(with_live_connection, work, *args))
                self._queued.setdefault(serving.get(), deque()).append(job)
                self._start_queued()
            try:
                return await asyncio.wrap_future(outcome)
            except OwnerBusy:
                await asyncio.sleep(BUSY_PAUSE)

    async def start(self) -> None:
        """Starts every thread with its connection, so that load changes neither number."""

        def connect() -> None:
            with suppress(DatabaseError):
                connections["default"].ensure_connection()

        await asyncio.gather(*(asyncio.wrap_future(thread.submit(connect)) for thread in list(self._idle)))

    def _start_queued(self) -> None:
        while self._queued and self._idle:
            owner = min(self._queued, key=self._running.__getitem__)
            if len(self._idle) == 1 and self._running[owner]:
                return
            jobs = self._queued.pop(owner)
            self._running[owner] += 1
            thread = self._idle.pop()
            thread.submit(self._do, thread, owner, *jobs.popleft())
            if jobs:
                self._queued[owner] = jobs  # This puts the owner last among those with as many threads.

    def _do(self, thread: ThreadPoolExecutor, owner: int | None, outcome: Future[Any], work: Callable[[], Any]) -> None:
        try:
            if outcome.set_running_or_notify_cancel():
                outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            with self._lock:
                self._idle.append(thread)
                self._running[owner] -= 1
                if not self._running[owner]:
                    del self._running[owner]
                self._start_queued()


def with_live_connection(work: Callable[..., T], *args: Any) -> T:
    """Drops this thread's connection if it is of no more use, without the round trip of a health check.

    That is one which PostgreSQL has ended, or which a failover has left on a server that takes no writes.
    """
    database = connections["default"]
    if database.connection is not None and not database.in_atomic_block:
        raw = database.connection.pgconn
        with suppress(psycopg.OperationalError):
            # The first read takes the server's farewell, the second finds the socket closed.
            raw.consume_input()
            raw.consume_input()
        if raw.status != psycopg.pq.ConnStatus.OK or b"on" in map(raw.parameter_status, _READ_ONLY_SIGNS):
            with suppress(DatabaseError, InterfaceError):
                database.close()
    return work(*args)


#: Short API calls and MCP tools.
api = Pool("api", 4)
#: Browser pages.
pages = Pool("pages", 3, waits_for_owner=True)
#: Imports and bulk edits.
bulk = Pool("bulk", 2)
