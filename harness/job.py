"""One claimed card: run the command, keep the lease, and report how it ended."""

import asyncio
import logging
import os
import tempfile
import uuid
from argparse import Namespace
from collections.abc import Awaitable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from harness.cli import OUT_OF_QUOTA
from harness.errors import HarnessError
from harness.folders import Folders
from harness.process import Process, running
from harness.prompt import prompt_for
from harness.server import Json, Refused, Server

log = logging.getLogger(__name__)
T = TypeVar("T")

RESULT_CHARACTERS = 65_536
# Under the server's limit for a reason, with room for the line that says how the command ended.
REASON_CHARACTERS = 9_000
# Where --quota-text is looked for. Earlier output may merely be talking about quotas.
LAST_WORDS_CHARACTERS = 1_000
# A cancelled card's command runs on for at most this long.
LONGEST_HEARTBEAT_GAP_SECONDS = 5
# How long an interrupted harness goes on trying to report.
PARTING_SECONDS = 5
PAST_TENSE = {"complete": "completed", "fail": "failed", "release": "released"}


@dataclass(frozen=True)
class Setup:
    options: Namespace
    server: Server
    token: str
    agent: str
    folders: Folders
    interrupted: asyncio.Event


async def unless(work: Awaitable[T], *events: asyncio.Event, patience: float = 0) -> T | None:
    """The outcome of `work`, or None if it is still unfinished `patience` seconds after one of the events."""
    task = asyncio.ensure_future(work)
    watchers = [asyncio.ensure_future(event.wait()) for event in events]
    try:
        await asyncio.wait([task, *watchers], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            await asyncio.wait([task], timeout=patience)
        return task.result() if task.done() else None
    finally:
        for future in (task, *watchers):
            future.cancel()


class Job:
    def __init__(self, setup: Setup, claim: Json) -> None:
        self.setup = setup
        self.options = setup.options
        self.claim = claim
        self.card: str = claim["card"]["id"]
        self.run_id = claim["run"]
        self._reclaiming = asyncio.Lock()

    async def run(self) -> None:
        log.info("%s started: %r", self.card, self.claim["card"]["title"][:100])
        try:
            folder = self.setup.folders.of(self.claim["card"]["board"])
            env = {**self._environment(), "PWD": str(folder)}
            async with running(self.options.command, folder, env, prompt_for(self.claim), self.options.verbose) as it:
                lease = asyncio.create_task(self._keep_lease())
                ends: list[asyncio.Future[Any]] = [it.exited, lease]
                ending = asyncio.wait(ends, timeout=self.options.timeout, return_when="FIRST_COMPLETED")
                await unless(ending, self.setup.interrupted)
                exit_code = it.exited.result() if it.exited.done() else None
        except (OSError, HarnessError) as error:
            # This machine is at fault, and would spend every card's attempts if it went on.
            await self._report("release", reason=f"The harness could not start its command: {error}")
            raise HarnessError(f"Could not start the command: {error}") from error
        # A claim that is on its way replaces the run that the report must name.
        await unless(self._reclaiming.acquire(), self.setup.interrupted, patience=PARTING_SECONDS)
        lost = lease.result() if lease.done() else None
        lease.cancel()
        if lost and exit_code != 0:
            log.warning("%s stopped: %s", self.card, lost)
        else:
            await self._conclude(it, exit_code)

    async def _conclude(self, process: Process, exit_code: int | None) -> None:
        """`exit_code` is None for a command that the harness stopped."""
        output = self._text(process.output, REASON_CHARACTERS)
        quota_text = self.options.quota_text
        if exit_code == 0:
            # Coding clients put their answer on stdout and their progress on stderr.
            result = self._text(process.stdout, RESULT_CHARACTERS) or output
            if not await self._report("complete", result=result):
                log.warning("%s: its result is saved in %s", self.card, _saved(self.card, result))
        elif exit_code is None and self.setup.interrupted.is_set():
            await self._report("release", reason="The harness was stopped.")
        elif exit_code is None:
            await self._report("fail", reason=f"The command timed out after {self.options.timeout} s.\n\n{output}")
        elif exit_code == OUT_OF_QUOTA or (
            quota_text and quota_text.lower() in output[-LAST_WORDS_CHARACTERS:].lower()
        ):
            until = datetime.now(UTC) + timedelta(seconds=self.options.quota_pause)
            # A paused agent's release is not counted against the card, and the card is not offered straight back.
            await self._send("/api/me/pause", {"until": until.isoformat(), "reason": "Out of quota."})
            await self._report("release", reason=f"Out of quota: pausing for {self.options.quota_pause} s.")
        else:
            how = f"exited with code {exit_code}" if exit_code > 0 else f"was killed by signal {-exit_code}"
            await self._report("fail", reason=f"The command {how}.\n\n{output}")

    async def _keep_lease(self) -> str:
        """Returns the reason once the card is no longer this job's."""
        server, path = self.setup.server, f"/api/cards/{self.card}"
        while True:
            await asyncio.sleep(min(self.options.lease / 3, LONGEST_HEARTBEAT_GAP_SECONDS))
            try:
                try:
                    await server.insist("POST", f"{path}/heartbeat", {"run": self.run_id})
                except Refused as refusal:
                    if refusal.problem.get("outcome") != "expired":
                        raise
                    # An outage outlasted the lease. If nobody has taken the card, the work so far is still good.
                    lease = {"lease_seconds": self.options.lease}
                    async with self._reclaiming:
                        self.run_id = (await server.insist("POST", f"{path}/claim", lease, uuid.uuid4().hex))["run"]
                    log.info("%s claimed again after its lease ran out.", self.card)
            except Refused as refusal:
                return str(refusal)
            except HarnessError as error:
                log.warning("%s", error)

    async def _report(self, verb: str, **fields: str) -> bool:
        told = await self._send(f"/api/cards/{self.card}/{verb}", {"run": self.run_id, **fields})
        if told:
            lines = fields.get("reason", "").strip().splitlines()
            detail = " ".join(lines[:1] + [repr(line[:200]) for line in lines[1:][-1:]])
            log.info("%s %s", self.card, f"{PAST_TENSE[verb]}. {detail}".rstrip())
        return told

    async def _send(self, path: str, body: Json) -> bool:
        try:
            sending = self.setup.server.insist("POST", path, body)
            return await unless(sending, self.setup.interrupted, patience=PARTING_SECONDS) is not None
        except HarnessError as error:
            log.warning("%s: %s", self.card, error)
            return False

    def _environment(self) -> dict[str, str]:
        setup, card = self.setup, self.claim["card"]
        env = {name: value for name, value in os.environ.items() if setup.token not in value}
        env.update(
            DISPATCHER_URL=setup.server.url,
            DISPATCHER_AGENT=setup.agent,
            DISPATCHER_BOARD=card["board"],
            DISPATCHER_CARD=self.card,
            DISPATCHER_CARD_KEY=card["key"] or "",
            DISPATCHER_RUN=str(self.run_id),
        )
        if self.options.pass_token:
            env["DISPATCHER_TOKEN"] = setup.token
        return env

    def _text(self, tail: bytearray, limit: int) -> str:
        """Output as text that the server accepts, and that other agents may read."""
        text = tail.decode(errors="replace").replace("\0", "\ufffd").replace(self.setup.token, "[token]").rstrip()
        return text if len(text) <= limit else "…" + text[1 - limit :]


def _saved(card: str, result: str) -> str:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix=f"{card}-", suffix=".txt", delete=False) as file:
        file.write(result)
    return file.name
