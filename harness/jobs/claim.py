"""A claim while it is held: its lease, what people say meanwhile, and the calls that end it."""

import asyncio
import logging
import re
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from harness.errors import Blocked, HarnessError, Stopped
from harness.jobs.agent import Agent
from harness.jobs.endings import Pause, after
from harness.server import Json, Refused
from harness.waiting import unless

log = logging.getLogger(__name__)
T = TypeVar("T")

# A cancelled card's command runs on for at most this long.
LONGEST_HEARTBEAT_GAP_SECONDS = 5
# How long an interrupted harness goes on trying to report.
PARTING_SECONDS = 5
# A person is told once a step has been blocked for the first of these, and the card is given back after the second.
BLOCKED_NOTICE_SECONDS, BLOCKED_SECONDS = 3, 300
BLOCKED_PAUSE_SECONDS = 60


class Claim:
    def __init__(self, agent: Agent, given: Json) -> None:
        self.agent = agent
        self.kind: str = given["kind"]
        self.card: Json = given["card"]
        self.context: Json = given["context"]
        self.id: str = self.card["id"]
        # A lease that runs out and is taken back starts a new run.
        self.runs: list[str] = [given["run"]]
        if not re.fullmatch(r"[\w-]+", self.id + self.run):
            raise HarnessError(f"{agent.server.url} gave a card or a run an id that Dispatcher never gives.")
        self.name = " ".join([self.card["key"] or self.id, repr(self.card["title"][:80])])
        self.may_fail_check = "tests-first" in map(str.lower, self.card["labels"])
        self.updates: list[Json] = []
        self.awaited = 0  # the run's questions on the bus whose outcome it has not had
        self.updated = asyncio.Event()
        self.stop = asyncio.Event()
        self.lost: str | None = None  # why the card is no longer ours
        self._beating = asyncio.Lock()

    @property
    def run(self) -> str:
        return self.runs[-1]

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._keep_lease()), asyncio.create_task(self._stop_if_interrupted())]
        try:
            yield
        finally:
            # A claim that is on its way replaces the run that the report must name.
            await unless(self._beating.acquire(), self.agent.interrupted, patience=PARTING_SECONDS)
            for task in tasks:
                task.cancel()

    async def confirm(self) -> Callable[[], bool]:
        """Raises unless the run is live right now. Gives a test of whether that is recent enough to act on."""
        while not self.stop.is_set():
            # The wall clock, unlike the monotonic one, runs on while a laptop sleeps.
            good_until = time.time() + min(self.agent.options.lease, LONGEST_HEARTBEAT_GAP_SECONDS)
            if await unless(asyncio.shield(self._beat()), self.stop):
                return lambda: time.time() < good_until and not self.stop.is_set()
            await unless(asyncio.sleep(1), self.stop)
        raise Stopped

    async def patiently(self, step: Callable[[], Awaitable[T]], mask: Callable[[str], str]) -> T:
        """Tries the step until it is no longer blocked. Meanwhile the agent is paused, and a person is told why."""
        since, gap, paused = None, 0.25, False
        while True:
            try:
                outcome = await step()
            except Blocked as error:
                if since is None:
                    since = time.monotonic()
                    log.warning("%s waits. %s", self.name, error)
                if time.monotonic() - since > BLOCKED_SECONDS:
                    raise
                if time.monotonic() - since > BLOCKED_NOTICE_SECONDS:
                    paused = await self.pause(Pause(after(BLOCKED_PAUSE_SECONDS), mask(str(error)), blocked=True))
                if await unless(asyncio.sleep(gap, True), self.stop) is None:
                    raise Stopped from None
                gap = min(gap * 1.5, 15)
            else:
                if paused:
                    await self._try("/api/me/resume", {})
                return outcome

    async def pause(self, pause: Pause) -> bool:
        body = {"until": pause.until.isoformat(), "reason": pause.reason[:1000], "blocked": pause.blocked}
        return await self._try("/api/me/pause", body)

    async def end(self, verb: str, body: Json) -> bool:
        """False if the harness was stopped before the server answered. Raises if the server refuses."""
        return await unless(self._on_run(verb, body), self.agent.interrupted, patience=PARTING_SECONDS) is not None

    async def _keep_lease(self) -> None:
        while self.lost is None:
            await asyncio.sleep(min(self.agent.options.lease / 3, LONGEST_HEARTBEAT_GAP_SECONDS))
            await self._beat()

    async def _stop_if_interrupted(self) -> None:
        await self.agent.interrupted.wait()
        self.stop.set()

    async def _beat(self) -> bool:
        async with self._beating:
            try:
                answer = await self._on_run("heartbeat", {"seen": self.updates[-1]["n"] if self.updates else 0})
            except Refused as refusal:
                self.lost = str(refusal)
                self.stop.set()
            except HarnessError as error:
                log.warning("%s", error)
            else:
                self.awaited = answer.get("awaited", 0)
                if answer["updates"]:
                    self.updates += answer["updates"]
                    self.updated.set()
                return True
        return False

    async def _on_run(self, verb: str, body: Json) -> Json:
        server, path = self.agent.server, f"/api/cards/{self.id}"
        while True:
            try:
                return await server.insist("POST", f"{path}/{verb}", {"run": self.run, **body})
            except Refused as refusal:
                if refusal.problem.get("outcome") != "expired" or self.lost:
                    raise
            # An outage or a sleep outlasted the lease. If nobody has taken the card, the work so far is still good.
            lease = {"lease_seconds": self.agent.options.lease}
            again = await server.insist("POST", f"{path}/claim", lease, uuid.uuid4().hex)
            if again["kind"] != self.kind:
                # Meanwhile another agent has done the work, or the review.
                giving_back = {"run": again["run"], "reason": "The harness meant another run.", "blameless": True}
                await server.insist("POST", f"{path}/release", giving_back)
                raise Refused(409, {"code": "run_ended", "detail": "The lease ran out, and the card has moved on."})
            self.runs.append(again["run"])
            self.context["notes"] = again["context"]["notes"]
            log.info("%s claimed again after its lease ran out.", self.name)
            # The server kept these from the call that it refused.
            body = {name: value for name, value in body.items() if name not in ("cost", "tokens")}

    async def _try(self, path: str, body: Json) -> bool:
        try:
            sending = self.agent.server.insist("POST", path, body)
            return await unless(sending, self.agent.interrupted, patience=PARTING_SECONDS) is not None
        except HarnessError as error:
            log.warning("%s: %s", self.name, error)
            return False
