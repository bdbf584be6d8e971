"""What a harness that is killed cannot report: its run's cost, and where its work is. A later harness does."""

import fcntl
import json
from asyncio import to_thread
from contextlib import suppress
from pathlib import Path
from typing import IO

from harness import state
from harness.errors import HarnessError
from harness.jobs import history
from harness.jobs.agent import Agent
from harness.jobs.claim import Claim
from harness.locks import try_lock
from harness.project import Project
from harness.repo.pool import killed_ref
from harness.server import Json, Refused


class Spending:
    """A file with what the run has spent so far, as its last line. It is locked for as long as the run lasts."""

    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self._file: IO[str] | None = None
        self._last: Json = {}

    def note(self, spent: Json) -> None:
        if spent == self._last:
            return
        self._last, claim = spent, self._claim
        with suppress(OSError, RuntimeError):
            if self._file is None:
                history.folder().mkdir(mode=0o700, parents=True, exist_ok=True)
                self._file = (history.folder() / f"{claim.run}.spent").open("a")
                fcntl.flock(self._file, fcntl.LOCK_EX)
            print(json.dumps([claim.agent.name, claim.id, {"run": claim.run, **spent}]), file=self._file, flush=True)

    def close(self, reported: bool) -> None:
        if self._file:
            with suppress(OSError), self._file:
                if reported:
                    Path(self._file.name).unlink()


async def report_spending(agent: Agent) -> None:
    """Gives back the agent's claims whose harness is gone. The server counts a cost once, also after the lease."""
    for path in _records():
        with suppress(OSError, ValueError, IndexError), path.open() as file:
            name, card, spent = json.loads(file.readlines()[-1])
            if name != agent.name or not try_lock(file.fileno()):
                continue
            try:
                body = {**spent, "reason": "Its harness ended without a report.", "blameless": True}
                await agent.server.call("POST", f"/api/cards/{card}/release", body)
            except Refused as refusal:
                # An agent of the same name on another server may own the run.
                if refusal.problem.get("code") != "run_ended":
                    continue
            path.unlink()


async def report_work(agent: Agent, board: str, project: Project) -> None:
    """Comments on each card whose work was rescued. Only the killed run's own agent could add to its evidence."""
    for path in await to_thread(project.pool.rescue):
        card = state.read(path)
        if card.get("board") == board:
            with suppress(HarnessError):
                landing = await to_thread(project.branch.landing_of, card["id"], project.branch.ref)
                if not (landing and landing.run == path.name):
                    with suppress(Refused):
                        body = {"body": _notice(path.name)}
                        await agent.server.call("POST", f"/api/cards/{card['id']}/comments", body, key=path.name)
                path.unlink(missing_ok=True)


async def name_work(claim: Claim, project: Project) -> None:
    """Puts the comment in the prompt too. Taking a worktree is what saves the work, so the claim may be older."""
    await report_work(claim.agent, claim.card["board"], project)
    comments = claim.context["comments"]
    for run in history.unreported_runs(claim.context["notes"]):
        saved = await to_thread(project.repo.resolve, killed_ref(run))
        if saved and not any(comment["body"] == _notice(run) for comment in comments):
            comments.append({"author": f"agent:{claim.agent.name}", "body": _notice(run)})


def _notice(run: str) -> str:
    return (
        f"The harness of an earlier run was killed. `git show {killed_ref(run)}` has what it had written, which may "
        "stop in the middle of a file. Later runs start without it, and may take what is of use."
    )


def _records() -> list[Path]:
    with suppress(OSError, RuntimeError):
        return list(history.folder().glob("*.spent"))
    return []
