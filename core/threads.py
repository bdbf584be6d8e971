"""The fixed sets of threads on which a web process does its database work. Waiting happens outside them."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from django.db import DatabaseError, InterfaceError, connections

from core.change import OwnerBusy, may_wait

T = TypeVar("T")
_BUSY_PAUSE = 0.1


class Pool:
    def __init__(self, name: str, size: int, *, waits_for_owner: bool = False) -> None:
        self.size = size
        self._executor = ThreadPoolExecutor(size, name, initializer=lambda: may_wait.set(waits_for_owner))

    async def run(self, work: Callable[..., T], *args: Any) -> T:
        """Runs `work` on a thread. If its owner is in a long job it is run again later, holding no thread meanwhile."""
        loop = asyncio.get_running_loop()
        while True:
            try:
                return await loop.run_in_executor(self._executor, with_live_connection, work, *args)
            except OwnerBusy:
                await asyncio.sleep(_BUSY_PAUSE)

    async def start(self) -> None:
        """Starts every thread with its connection, so that load changes neither number."""
        together = threading.Barrier(self.size)

        def connect() -> None:
            together.wait()
            with suppress(DatabaseError):
                connections["default"].ensure_connection()

        await asyncio.gather(*(self.run(connect) for _ in range(self.size)))


def with_live_connection(work: Callable[..., T], *args: Any) -> T:
    """Drops this thread's connection if PostgreSQL has ended it, without the round trip of a health check."""
    database = connections["default"]
    if database.connection is not None and not database.in_atomic_block:
        raw = database.connection.pgconn
        with suppress(psycopg.OperationalError):
            # The first read takes the server's farewell, the second finds the socket closed.
            raw.consume_input()
            raw.consume_input()
        if raw.status != psycopg.pq.ConnStatus.OK:
            with suppress(DatabaseError, InterfaceError):
                database.close()
    return work(*args)


#: Short API calls and MCP tools.
api = Pool("api", 4)
#: Browser pages.
pages = Pool("pages", 2, waits_for_owner=True)
#: Imports and bulk edits.
bulk = Pool("bulk", 2)
