"""The bounded sets of threads on which a web process does its database work. Waiting happens outside them."""

import asyncio
import threading
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from heapq import heappop, heappush
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import psycopg
from django.db import DatabaseError, InterfaceError, connections

from core.change import OwnerBusy, may_wait

T = TypeVar("T")
_Job = tuple[Future[Any], Callable[[], Any]]
BUSY_PAUSE = 0.1
IDLE_SECONDS = 5
# PostgreSQL reports these to its client unasked.
_READ_ONLY_SIGNS = (b"in_hot_standby", b"default_transaction_read_only")

#: The owner whose request is being served. Work for callers who are not known yet counts as one more owner's.
serving: ContextVar[int | None] = ContextVar("serving", default=None)


class Pool:
    """Owners take turns. Once `shared` threads are busy, the rest go only to owners who have none.

    So a slow owner holds up no other, and it takes several to fill the pool. A thread starts when it is first needed.
    """

    def __init__(self, name: str, size: int, *, shared: int = 1, kept: int = 0, waits_for_owner: bool = False) -> None:
        self._name, self._size, self._shared, self._kept = name, size, shared, kept
        self._waits_for_owner = waits_for_owner
        self._inboxes: list[SimpleQueue[tuple[int | None, _Job]]] = []
        # A heap of thread numbers, so that the same few do most of the work: each one's plans take 8 MB in PostgreSQL.
        self._idle = list(range(size))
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

    def _start_queued(self) -> None:
        while self._queued and self._idle:
            owner = min(self._queued, key=self._running.__getitem__)
            if self._running[owner] and self._size - len(self._idle) >= self._shared:
                return
            if self._idle[0] == len(self._inboxes):
                self._add_thread()
            jobs = self._queued.pop(owner)
            self._running[owner] += 1
            self._inboxes[heappop(self._idle)].put((owner, jobs.popleft()))
            if jobs:
                self._queued[owner] = jobs  # This puts the owner last among those with as many threads.

    def _add_thread(self) -> None:
        inbox: SimpleQueue[tuple[int | None, _Job]] = SimpleQueue()
        threading.Thread(target=self._serve, args=(len(self._inboxes), inbox), name=self._name, daemon=True).start()
        self._inboxes.append(inbox)

    def _serve(self, number: int, inbox: SimpleQueue[tuple[int | None, _Job]]) -> None:
        """All but the first `kept` threads close their connection once a burst is over."""
        may_wait.set(self._waits_for_owner)
        while True:
            try:
                self._do(number, *inbox.get(timeout=None if number < self._kept else IDLE_SECONDS))
            except Empty:
                _disconnect()

    def _do(self, number: int, owner: int | None, job: _Job) -> None:
        outcome, work = job
        try:
            if outcome.set_running_or_notify_cancel():
                outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            with self._lock:
                heappush(self._idle, number)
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
            _disconnect()
    return work(*args)


def _disconnect() -> None:
    with suppress(DatabaseError, InterfaceError):
        connections["default"].close()


#: Batches of calls for work, results and new cards. No other call holds them up.
batches = Pool("batches", 4, kept=1)
#: Other API calls, and MCP tools.
api = Pool("api", 6, shared=2, kept=1)
#: Browser pages.
pages = Pool("pages", 4, shared=2, waits_for_owner=True)
#: Imports and bulk edits.
bulk = Pool("bulk", 2)
