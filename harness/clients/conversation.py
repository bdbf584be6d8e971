"""A turn with a coding client: start it, watch its events, and decide how it ended."""

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from harness.clients.adapter import Adapter, Launch
from harness.clients.outcomes import NO_REASON, REASON_CHARACTERS, RESULT_CHARACTERS, Turn, reminder, split_outcome
from harness.clients.usage import NOTHING, Usage
from harness.process import Process, how_it_ended, running
from harness.secrets import Lines, Masker

POLL_SECONDS = 0.25
# How long a client may take to exit after its last event.
LINGER_SECONDS = 5
# After an answer with no outcome, it may be waiting for a task that it left running, and then answer again.
BACKGROUND_SECONDS = 120
# An event past this size is skipped. It can only be a tool's output.
LONGEST_EVENT_BYTES = 64 * 1024 * 1024
# Clients retry for a while themselves, so one more start after a pause is enough to call a server error repeated.
SERVER_ERROR_PAUSE_SECONDS = 5
GO_ON = "The connection to the model broke. Go on from where you were.\n"


@dataclass(frozen=True)
class Limits:
    timeout: float = 14_400  # seconds for the whole turn
    silence: float = 1_800  # seconds without an event, for a coding client
    budget: float | None = None  # dollars that the turn may spend


class Events:
    """Splits a client's output into events for its adapter. Anything else that it prints is only shown."""

    def __init__(self, adapter: Adapter, lines: Lines) -> None:
        self.adapter = adapter
        self.lines = lines
        self.heard_at = time.monotonic()
        self._unfinished = bytearray()

    def feed(self, fd: int, data: bytes) -> None:
        if fd != 1:
            self.lines.feed(fd, data)
            return
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._read(self._unfinished + end)
            self._unfinished.clear()
        if len(self._unfinished) < LONGEST_EVENT_BYTES:
            self._unfinished += rest

    def _read(self, line: bytearray) -> None:
        if not line.startswith(b"{"):
            self.lines.feed(1, bytes(line) + b"\n")
            return
        self.heard_at = time.monotonic()
        # A newer client may give a known event another shape, and that must not end the run.
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            for text in self.adapter.read(json.loads(line.decode(errors="replace"))):
                self.lines.feed(1, text.encode(errors="replace") + b"\n")


@dataclass
class Conversation:
    client: type[Adapter]
    launch: Launch
    limits: Limits
    outcomes: Sequence[str]
    masker: Masker
    lines: Lines
    stop: asyncio.Event
    on_usage: Callable[[Usage], object]

    def __post_init__(self) -> None:
        self._deadline = time.monotonic() + self.limits.timeout
        self._used = NOTHING

    async def turn(self, prompt: str, session: str | None, follow_up: str | None) -> Turn:
        with suppress(ValueError, TypeError):
            client, session_id, counted, folder = json.loads(session or "")
            if client == self.client.name:
                self.launch = replace(self.launch, session=session_id, counted=Usage(*counted))
            if folder != str(self.launch.folder):
                follow_up = f"Your work has moved from {folder} to {self.launch.folder}.\n\n{follow_up or prompt}"
        turn = await self._ask(follow_up or prompt, prompt)
        if turn.outcome == "unsaid":
            again = await self._ask(reminder(self.outcomes), f"{prompt}\n{reminder(self.outcomes)}")
            turn = replace(again, text=again.text or turn.text)
        if turn.outcome == "unsaid":
            text = turn.text or f"{self.client.title} ended twice without an answer. What should it do?"
            turn = replace(turn, outcome="question", text=text)
        if self.launch.session:
            kept = [self.client.name, self.launch.session, self.launch.counted, str(self.launch.folder)]
            turn = replace(turn, session=json.dumps(kept))
        limit = RESULT_CHARACTERS if turn.outcome in ("done", "split") else REASON_CHARACTERS
        self.masker.refresh()
        text = self.masker.tail(turn.text or (NO_REASON if turn.outcome == "failed" else ""), limit)
        return replace(
            turn, text=text, tokens=self._used.tokens or None, cost=self._used.cost and round(self._used.cost, 9)
        )

    async def _ask(self, in_session: str, afresh: str) -> Turn:
        turn = await self._start(in_session if self.launch.session else afresh)
        if turn.outcome == "unstarted" and self.launch.session:
            self.lines.say("The earlier session could not be resumed, so a new one starts.")
            self.launch = replace(self.launch, session=None, counted=NOTHING)
            turn = await self._start(afresh)
        if turn.outcome == "server":
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stop.wait(), SERVER_ERROR_PAUSE_SECONDS)
            turn = await self._start(f"{GO_ON}\n{in_session}" if self.launch.session else afresh)
        # A client that cannot get as far as the model would fail every card alike.
        return replace(turn, outcome="blocked") if turn.outcome in ("server", "unstarted") else turn

    async def _start(self, prompt: str) -> Turn:
        """Besides a turn's outcomes, this can end in `unsaid`, `unstarted` or `server`."""
        budget = None if self.limits.budget is None else self.limits.budget - (self._used.cost or 0)
        if cut_short := self._limit_reached(NOTHING):
            return cut_short
        adapter = self.client(replace(self.launch, budget=budget))
        events = Events(adapter, self.lines)
        with adapter.cleanup:
            started = (adapter.argv(), self.launch.folder, adapter.env, adapter.stdin(prompt))
            async with running(*started, on_output=events.feed, grace=adapter.grace) as process:
                cut_short = await self._watch(process, events)
        events.feed(1, b"\n")
        self.lines.close()
        adapter.poll()
        self._used = self._used.plus(adapter.usage())
        if adapter.lost_session or (self.launch.session and not adapter.session and not cut_short):
            return Turn("unstarted", "The session is gone.")
        # Until the model has answered, the session may not hold the prompt.
        if adapter.session and adapter.began:
            self.launch = replace(self.launch, session=adapter.session, counted=adapter.counted)
        return cut_short or self._ending(adapter, process)

    async def _watch(self, process: Process, events: Events) -> Turn | None:
        """Returns once the client has ended, or with the reason to stop it."""
        adapter = events.adapter
        while not await process.wait(POLL_SECONDS, self.stop):
            quiet = time.monotonic() - events.heard_at
            adapter.poll()
            self.on_usage(self._used.plus(adapter.usage()))
            if adapter.lost_session:
                break
            if adapter.finished and (adapter.error or split_outcome(adapter.answer, self.outcomes)[0]):
                if quiet > LINGER_SECONDS or self.stop.is_set():
                    break
            elif adapter.finished and quiet > min(BACKGROUND_SECONDS, self.limits.silence):
                break
            elif quiet > self.limits.silence:
                return Turn("timeout", f"{adapter.title} was silent for {self.limits.silence:g} s, and was stopped.")
            elif reached := self._limit_reached(adapter.usage()):
                return reached
        return None

    def _limit_reached(self, running: Usage) -> Turn | None:
        if self.stop.is_set():
            return Turn("stopped", "The command was stopped.")
        if time.monotonic() > self._deadline:
            return Turn("timeout", f"The command timed out after {self.limits.timeout:g} s.")
        if self.limits.budget is not None and (self._used.plus(running).cost or 0) >= self.limits.budget:
            return Turn("budget", "The budget ran out.")
        return None

    def _ending(self, adapter: Adapter, process: Process) -> Turn:
        if adapter.finished and adapter.error is None:
            outcome, text = split_outcome(adapter.answer, self.outcomes)
            return Turn(outcome or "unsaid", text, said=bool(outcome))
        if adapter.error is None:
            # Once tools have run, standard error may hold their output, which is no note for another agent.
            complaint = "" if adapter.began else self.masker.tail(process.stderr or process.stdout, 2_000)
            if process.exit_code == 0 and not adapter.session:
                complaint += "\nIt sent no events. A wrapper must pass on the arguments that the harness adds."
            adapter.fail(f"It {how_it_ended(process.exit_code)} before it finished.\n{complaint}")
        text = f"{adapter.title}: {adapter.error}".rstrip()
        if adapter.trouble == "budget":
            # A limit that the user gave the client would be reached again by every next run.
            return Turn("failed", text) if adapter.has("--max-budget-usd") else Turn("budget", "The budget ran out.")
        if adapter.trouble == "blocked":
            text += f"\nCheck its account, or log in again with: {adapter.how_to_log_in}"
        fault = "failed" if adapter.began or (adapter.session and adapter.finished) else "unstarted"
        return Turn(adapter.trouble or fault, text, resets_at=adapter.resets_at if adapter.trouble == "quota" else None)
