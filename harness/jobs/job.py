"""One claimed card: keep its lease, have its work done, and report how it ended."""

import logging
import os
import tempfile
from contextlib import AsyncExitStack
from dataclasses import replace

from harness import briefs
from harness.errors import Blocked, HarnessError, Stopped
from harness.folders import Place
from harness.jobs.agent import Agent
from harness.jobs.claim import BLOCKED_PAUSE_SECONDS, Claim
from harness.jobs.endings import VERBS, Ending, blocked
from harness.jobs.in_folder import work_in_folder
from harness.jobs.in_repo import RepoWork
from harness.jobs.inspection import inspect
from harness.jobs.killed import Spending
from harness.jobs.worker import Worker
from harness.live_log import LiveLog
from harness.repo.git import GitError
from harness.repo.snapshots import UnreadableWork
from harness.secrets import Masker
from harness.server import Json, Refused
from harness.shell import Shell, environment

log = logging.getLogger(__name__)

REASON_CHARACTERS = 10_000
_PURPOSES = {"review": ", to be reviewed", "answer": ", to be answered"}


class Job:
    def __init__(self, agent: Agent, given: Json) -> None:
        self.agent, self.options = agent, agent.options
        self.claim = Claim(agent, given)
        self.masker = Masker(os.environ, also=agent.all_tokens)
        self.spending = Spending(self.claim)
        self.worker: Worker | None = None
        self.saved: str | None = None

    async def run(self) -> None:
        log.info("%s started%s.", self.claim.name, _PURPOSES.get(self.claim.kind, ""))
        try:
            async with self.claim.kept():
                ending = await self._ending()
        except (OSError, HarnessError) as error:
            # This machine is at fault, and would take one card after another if it went on.
            await self._report(Ending("release", f"The harness could not run the card: {error}"))
            raise HarnessError(f"Could not run {self.claim.name}: {error}") from error
        await self._report(ending)

    async def _ending(self) -> Ending:
        try:
            return await self._work(self.agent.folders.of(self.claim.card["board"]))
        except Stopped:
            return Ending("release", "The harness was stopped.")
        except UnreadableWork as error:
            return Ending("fail", f"The command left something that git cannot commit.\n\n{error}")
        except Blocked as error:
            return blocked(str(error), BLOCKED_PAUSE_SECONDS)
        except GitError as error:
            return blocked(str(error), self.options.quota_pause)

    async def _work(self, place: Place) -> Ending:
        claim = self.claim
        if claim.kind not in briefs.OUTCOMES:
            raise HarnessError(f"This harness knows no claims of the kind {claim.kind!r}. Upgrade it.")
        self.masker.folders += {place.folder.resolve(), *([place.project.repo.top] if place.project else [])}
        self.masker.refresh()
        env = environment(self.agent.all_tokens)
        shell = Shell(env, self.masker, place.settings.check_timeout, claim.stop, verbose=self.options.verbose)
        async with AsyncExitStack() as stack:
            if not self.options.no_log:
                live = await stack.enter_async_context(LiveLog(self.agent.server, claim.id, lambda: claim.run))
                shell = replace(shell, on_line=live.add)
            self.worker = Worker(claim, shell, place.folder, self.spending.note)
            if claim.kind != "work":
                return await inspect(self.worker, place)
            if place.project is None:
                return await work_in_folder(self.worker, place.folder, place.settings.check or "")
            work = RepoWork(self.worker, place.project)
            try:
                return await work.run()
            finally:
                self.saved = work.saved

    async def _report(self, ending: Ending) -> None:
        claim = self.claim
        if ending.pause and not claim.lost:
            await claim.pause(ending.pause._replace(reason=self.masker.mask(ending.pause.reason)))
        try:
            # A run that was taken away is reported too: the server refuses, but keeps its cost and its saved work.
            told = reported = await claim.end(ending.verb, self._body(ending))
        except HarnessError as error:
            if isinstance(error, Refused) and (cause := _fault_in(ending, error)):
                return await self._report(Ending("fail", f"{cause}\n\n{ending.text[-REASON_CHARACTERS // 2 :]}"))
            told, reported = False, isinstance(error, Refused) and error.problem.get("code") == "run_ended"
            log.warning("%s stopped: %s", claim.name, claim.lost or error)
        self.spending.close(reported)
        if told:
            log.info("%s %s", claim.name, self._summary(ending))
        elif ending.verb == "complete":
            log.warning("%s: its result is saved in %s", claim.name, _saved(claim.id, ending.text))
        if self.saved:
            log.info("%s: its work is saved as %s.", claim.name, self.saved)
        return None

    def _body(self, ending: Ending) -> Json:
        text = ending.text if ending.verb in ("complete", "split") else self.masker.tail(ending.text, REASON_CHARACTERS)
        body: Json = {VERBS[ending.verb].text_field: text, **(self.worker.spent if self.worker else {})}
        if evidence := ending.evidence | ({"saved": self.saved} if self.saved else {}):
            body["evidence"] = evidence
        if ending.verb == "complete":
            body["review"] = ending.review
        if ending.verb in ("complete", "approve", "reject"):
            body["seen"] = self.worker.seen if self.worker else 0
        elif ending.verb == "release":
            # Whatever is the card's fault is a failure, and whatever is the agent's has paused it.
            body["blameless"] = ending.pause is None
        return body

    def _summary(self, ending: Ending) -> str:
        if ending.verb == "complete":
            shown = ending.evidence
            landed = f"Landed on {shown['branch']} as {shown['commit'][:12]}." if "commit" in shown else ""
            failing = "The check fails there." * (shown.get("check", {}).get("passed") is False)
            details = [landed, failing, ending.review and f"It goes to review: {ending.review}"]
        elif ending.verb == "split":
            details = []
        else:
            lines = self.masker.mask(ending.text).strip().splitlines()
            details = [line[:300] if line.isprintable() else repr(line[:300]) for line in lines[:1]]
            details += [repr(line[:200]) for line in lines[1:][-1:]]
        return " ".join(filter(None, [f"{VERBS[ending.verb].past_tense}.", *details]))


def _fault_in(ending: Ending, refusal: Refused) -> str | None:
    """Why the server will not take what the command said. The claim then stands, and has to end some other way."""
    code = refusal.problem.get("code")
    if code == "too_many_questions":
        return "It asked more questions than a card may."
    if ending.verb == "split" and code != "run_ended" and refusal.status not in (401, 404):
        return f"The card could not be split: {refusal.problem.get('detail')}"
    return None


def _saved(card: str, result: str) -> str:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix=f"{card}-", suffix=".txt", delete=False) as file:
        file.write(result)
    return file.name
