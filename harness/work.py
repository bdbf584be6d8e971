"""`dispatcher work`: wait for cards, and hand each to a `Job`."""

import asyncio
import logging
import math
import os
import shutil
import signal
import time
import uuid
from argparse import Namespace

from harness.errors import HarnessError
from harness.folders import Folders
from harness.job import Job, Setup, unless
from harness.server import Json, Refused, Server

log = logging.getLogger(__name__)

WAIT_SECONDS = 45
# The server allows an agent 64 open waits, and the agent may have other harnesses.
MOST_WAITS = 16


def work(options: Namespace, token: str) -> int:
    program = shutil.which(options.command[0])
    if program is None:
        raise HarnessError(f"There is no program called {options.command[0]!r}. For shell syntax, use: sh -c '...'")
    # Cards run in other folders, where a relative path would mean something else.
    options.command[0] = os.path.abspath(program)
    asyncio.run(_work(options, token, Folders(options.dir)))
    return 0


async def _work(options: Namespace, token: str, folders: Folders) -> None:
    interrupted = asyncio.Event()
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # `nohup` asks for SIGHUP to be ignored.
        if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(signum, interrupted.set)

    async with Server(options.url, token) as server:
        greeting = ("PATCH", "/api/me", {"model": options.model}) if options.model else ("GET", "/api/me", None)
        me = await unless(server.insist(*greeting), interrupted)
        if me is None:
            return
        folders.check(me["boards"])
        slots = 1 if options.once else options.concurrency
        if slots > me["max_concurrent"]:
            log.warning("The server gives %s only %s at a time: see max_concurrent.", me["name"], me["max_concurrent"])
        log.info("%s is waiting for cards from: %s.", me["name"], ", ".join(me["boards"]) or "no board yet")

        await Shift(Setup(options, server, token, me["name"], folders, interrupted)).run(slots)


class Shift:
    """Slots that each work one card after another. If one breaks, the others finish their cards and take no more."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.over = asyncio.Event()
        self.waits = asyncio.Semaphore(MOST_WAITS)
        self.running = 0
        self.idle_since = time.monotonic()

    async def run(self, slots: int) -> None:
        for ending in await asyncio.gather(*(self._slot() for _ in range(slots)), return_exceptions=True):
            if ending is not None:
                raise ending

    async def _slot(self) -> None:
        try:
            while not (self.setup.interrupted.is_set() or self.over.is_set()):
                if claim := await unless(self._next_claim(), self.setup.interrupted, self.over):
                    self.running += 1
                    await Job(self.setup, claim).run()
                    self.running -= 1
                    self.idle_since = time.monotonic()
                    if self.setup.options.once:
                        return
                elif self._patience() <= 0:
                    return
        finally:
            self.over.set()

    def _patience(self) -> float:
        """How much longer to wait for a card."""
        seconds = self.setup.options.idle_exit or math.inf
        return seconds if self.running else self.idle_since + seconds - time.monotonic()

    async def _next_claim(self) -> Json:
        async with self.waits:
            asked_at = time.monotonic()
            wait = max(0, math.ceil(min(WAIT_SECONDS, self._patience())))
            body = {"wait": wait, "lease_seconds": self.setup.options.lease}
            try:
                # With the key, a repeat gets the claim whose reply was lost, or hears that it has ended since.
                claim = await self.setup.server.insist("POST", "/api/me/next", body, key=uuid.uuid4().hex)
            except Refused as refusal:
                if refusal.problem.get("code") != "run_ended":
                    raise
                claim = {}
            if not claim:
                # A server that is shutting down ends each wait at once.
                await asyncio.sleep(asked_at + min(wait, 1) - time.monotonic())
            return claim
