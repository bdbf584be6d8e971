"""Sends a run's output to the server as it comes, without ever making the run wait."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from harness.errors import HarnessError
from harness.server import Refused, Server

log = logging.getLogger(__name__)

GAP_SECONDS = 0.4
BATCH_LINES = 1_000
# At six bytes of JSON a character, this stays under the server's limit for a request.
BATCH_CHARACTERS = 150_000
# When the command writes faster than this is sent, the oldest lines are dropped.
BACKLOG_LINES = 5_000
PARTING_SECONDS = 2


class LiveLog:
    """`add` takes lines that are masked already. Leave the block before reporting, so that the last are sent in time.

    `run` gives the run's id, which changes when an expired claim is taken back.
    """

    def __init__(self, server: Server, card: str, run: Callable[[], object]) -> None:
        self._server = server
        self._path = f"/api/cards/{card}/log"
        self._run = run
        self._backlog: deque[str] = deque(maxlen=BACKLOG_LINES)
        self._dropped = 0
        self._sent: dict[object, int] = {}
        self._closing = asyncio.Event()

    def add(self, line: str) -> None:
        self._dropped += len(self._backlog) == BACKLOG_LINES
        self._backlog.append(line)

    async def __aenter__(self) -> Self:
        self._sender = asyncio.create_task(self._keep_sending())
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._closing.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._sender, PARTING_SECONDS)

    async def _keep_sending(self) -> None:
        while self._backlog or not self._closing.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), GAP_SECONDS)
            if self._backlog:
                await self._send(self._batch())

    def _batch(self) -> list[str]:
        lines = [f"[{self._dropped} lines came too fast, and are left out.]"] if self._dropped else []
        self._dropped = size = 0
        while self._backlog and len(lines) < BATCH_LINES and size < BATCH_CHARACTERS:
            lines.append(self._backlog.popleft())
            size += len(lines[-1])
        return lines

    async def _send(self, lines: list[str]) -> None:
        run = self._run()
        sent = self._sent.get(run, 0)
        try:
            await self._server.insist("POST", self._path, {"run": run, "lines": lines, "first": sent + 1})
        except HarnessError as error:
            # The heartbeat deals with a run that has ended.
            if not (isinstance(error, Refused) and error.status == 409):
                log.debug("Some live output was not stored: %s", error)
        else:
            self._sent[run] = sent + len(lines)
