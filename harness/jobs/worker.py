"""The command's turns on one card: what it is told, what it has cost, and which of people's updates it has had."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from harness import briefs, prompt
from harness.clients.usage import Usage
from harness.command import Limits, Turn, bus_url
from harness.errors import Stopped
from harness.jobs import history
from harness.jobs.claim import Claim
from harness.repo import conventions
from harness.server import Json
from harness.shell import Shell
from harness.waiting import unless

log = logging.getLogger(__name__)
T = TypeVar("T")

# Past this, a stream of comments would keep a card from ever ending. The result then goes to review.
MOST_CORRECTIONS = 10
# How often one kind of problem, a failing check or a conflict, goes back to the command.
MOST_REPAIRS = 2
# These can come without an outcome line.
_ANSWERED = ("done", "question")


class Worker:
    def __init__(self, claim: Claim, shell: Shell, home: Path, on_spending: Callable[[Json], None]) -> None:
        self.claim, self.shell, self.home = claim, shell, home
        self.command, self.options = claim.agent.command, claim.agent.options
        self.memory = history.Memory(claim.id if claim.kind == "work" else f"{claim.id}-{claim.kind}")
        self.spent: Json = {}  # `tokens` and `cost`, where known
        self._on_spending = on_spending
        self.seen = 0
        self._corrections = 0
        self._session = self._earlier_session()
        self._bus_url = bus_url(home, shell.env)
        # Whether the session is sure to hold this run's whole prompt.
        self._briefed = False

    @property
    def has_unread(self) -> bool:
        return bool(self.claim.updates) and self.claim.updates[-1]["n"] > self.seen

    @property
    def can_be_corrected(self) -> bool:
        return self.command.client is not None and self._corrections < MOST_CORRECTIONS

    def review(self, *reasons: str) -> str:
        """Why a person should look at the result, if they should."""
        unread = "A person edited the card or commented on it, and the command did not get that." * self.has_unread
        return " ".join(filter(None, (*reasons, unread)))

    async def work(self, folder: Path, situation: prompt.Situation, request: str = "") -> Turn:
        """Runs the command until it has answered, and a client until it has also had every update."""
        situation = replace(situation, on_bus=self._bus_url is not None)
        while True:
            turn = await self._turn(folder, situation, request)
            if turn.outcome == "stopped" and self.claim.stop.is_set():
                raise Stopped
            if turn.outcome != "stopped":
                if not ((self.command.client or situation.on_bus) and (turn.said or turn.outcome in _ANSWERED)):
                    return turn
                await self.claim.confirm()
                if self.claim.awaited and self.claim.kind == "work":
                    # Whatever it said, it said that without the other project's answer.
                    return replace(turn, outcome="parked")
                if not (self.has_unread and self.can_be_corrected):
                    return turn
                request = ""

    async def patiently(self, step: Callable[[], Awaitable[T]]) -> T:
        return await self.claim.patiently(step, self.shell.masker.mask)

    async def _turn(self, folder: Path, situation: prompt.Situation, request: str) -> Turn:
        claim, budget = self.claim, self.claim.context["budget"]
        if claim.stop.is_set():
            raise Stopped
        if budget is not None and "cost" in self.spent and (budget := budget - self.spent["cost"]) <= 0:
            return Turn("budget", "The agent's budget for today is used up.")
        claim.updated.clear()
        if self.has_unread and self.command.client:
            log.info("%s has an edit or a comment, which goes to the agent.", claim.name)
            self._corrections += 1
        additions = prompt.additions(claim.updates, request)
        self.seen = claim.updates[-1]["n"] if claim.updates else 0
        whole = prompt.prompt_for(claim.card, claim.context, situation, budget, claim.kind) + additions
        # A program that splits unasked means it, so the server decides. A model is told to think again.
        outcomes = briefs.offered(claim.kind, claim.context.get("may_split") or not self.command.client)
        stop = asyncio.Event()
        ending = asyncio.create_task(self._stop_when_due(stop))
        try:
            turn = await self.command.turn(
                whole,
                folder,
                self._environment(folder, situation),
                Limits(self.options.timeout, self.options.silence, budget),
                session=self._session,
                follow_up=additions if self._briefed and additions else prompt.RESUMING + whole,
                allow=[situation.check] if situation.check else [],
                read_only=situation.read_only,
                outcomes=outcomes,
                project=self.home,
                masker=self.shell.masker,
                on_line=None if self.options.no_log else self.shell.on_line,
                on_usage=lambda usage: self._on_spending(self._with(usage)),
                stop=stop,
            )
        finally:
            ending.cancel()
        self.spent = self._with(Usage(turn.tokens or 0, turn.cost))
        self._on_spending(self.spent)
        self._briefed |= turn.outcome != "stopped"
        if turn.session:
            self._session = turn.session
            self.memory.set(session=turn.session, run=claim.run)
        return turn

    def _with(self, usage: Usage) -> Json:
        tokens, cost = Usage(**self.spent).plus(usage)
        return {name: amount for name, amount in (("tokens", tokens or None), ("cost", cost)) if amount is not None}

    async def _stop_when_due(self, stop: asyncio.Event) -> None:
        """A client is stopped for an update at once, rather than left to spend on the wrong thing."""
        await unless(self.claim.stop.wait(), *[self.claim.updated] * self.can_be_corrected)
        stop.set()

    def _earlier_session(self) -> str | None:
        runs = [note["run"] for note in history.continued(self.claim.context["notes"])]
        return self.memory.get("session") if self.command.client and self.memory.get("run") in runs else None

    def _environment(self, folder: Path, situation: prompt.Situation) -> dict[str, str]:
        agent, card = self.claim.agent, self.claim.card
        # A client runs the tests too. Any other command may be a Python program, whose own imports must stay.
        tests_in_worktree = situation.in_worktree and self.command.client
        return {
            **self.shell.env,
            **situation.env,
            **(conventions.import_path(folder, self.shell.env) if tests_in_worktree else {}),
            "PWD": str(folder),
            "DISPATCHER_URL": agent.server.url,
            "DISPATCHER_AGENT": agent.name,
            "DISPATCHER_BOARD": card["board"],
            "DISPATCHER_CARD": card["id"],
            "DISPATCHER_CARD_KEY": card["key"] or "",
            "DISPATCHER_RUN": self.claim.run,
            "DISPATCHER_KIND": self.claim.kind,
            **({"DISPATCHER_TOKEN": agent.token} if self.options.pass_token else {}),
        }
