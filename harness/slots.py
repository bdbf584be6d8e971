"""One agent's loop: wait for a card, work it, and wait again, in as many slots as it has."""

import asyncio
import math
import time
import uuid
from contextlib import suppress

from harness.errors import HarnessError
from harness.jobs.agent import Agent
from harness.jobs.claim import PARTING_SECONDS
from harness.jobs.job import Job
from harness.server import Json, Refused
from harness.waiting import unless

WAIT_SECONDS = 45
# The server allows an agent 64 open waits, and the agent may have other harnesses.
MOST_WAITS = 16


class Slots:
    """If one slot breaks, the others finish their cards and take no more."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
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
            while not self._is_ending():
                if claim := await self._next_claim():
                    self.running += 1
                    await Job(self.agent, claim).run()
                    self.running -= 1
                    self.idle_since = time.monotonic()
                    if self.agent.options.once:
                        return
                elif self._patience() <= 0:
                    return
        finally:
            self.over.set()

    def _is_ending(self) -> bool:
        return self.agent.interrupted.is_set() or self.over.is_set()

    def _patience(self) -> float:
        """How much longer to wait for a card."""
        seconds = self.agent.options.idle_exit or math.inf
        return seconds if self.running else self.idle_since + seconds - time.monotonic()

    async def _next_claim(self) -> Json | None:
        async with self.waits:
            if self._is_ending():
                return None
            key, asked_at = uuid.uuid4().hex, time.monotonic()
            wait = max(0, math.ceil(min(WAIT_SECONDS, self._patience())))
            claim = await unless(self._ask(key, wait), self.agent.interrupted, self.over)
            if claim is None or (claim and self._is_ending()):
                await self._give_back(key, claim)
                return None
            if not claim:
                # A server that is shutting down ends each wait at once.
                await asyncio.sleep(asked_at + min(wait, 1) - time.monotonic())
            return claim

    async def _ask(self, key: str, wait: int) -> Json:
        try:
            # With the key, a repeat gets the claim whose reply was lost, or hears that it has ended since.
            return await self.agent.server.insist("POST", "/api/me/next", self._terms(wait), key)
        except Refused as refusal:
            if refusal.problem.get("code") != "run_ended":
                raise
            return {}

    async def _give_back(self, key: str, claim: Json | None) -> None:
        """The server may have granted a claim just as we stopped listening. If it expired, that would be charged."""
        server = self.agent.server
        with suppress(HarnessError, TimeoutError):
            async with asyncio.timeout(PARTING_SECONDS):
                if claim := claim or await server.call("POST", "/api/me/next", self._terms(0), key):
                    body = {"run": claim["run"], "reason": "The harness was stopped.", "blameless": True}
                    await server.call("POST", f"/api/cards/{claim['card']['id']}/release", body)

    def _terms(self, wait: int) -> Json:
        return {"wait": wait, "lease_seconds": self.agent.options.lease}
