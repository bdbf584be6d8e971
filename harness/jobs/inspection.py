"""Reviews and answers: the command looks at the project, and nothing that it does there is kept."""

import logging
from asyncio import to_thread
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from harness import prompt
from harness.command import Turn
from harness.folders import Place
from harness.jobs.draft import Draft
from harness.jobs.endings import Ending, unfinished
from harness.jobs.worker import Worker
from harness.project import Project
from harness.repo.git import NO_PROMPTS, GitError
from harness.repo.repository import COMMIT_ID, Commit

log = logging.getLogger(__name__)


async def inspect(worker: Worker, place: Place) -> Ending:
    reviewing = worker.claim.kind == "review"
    if place.project is None:
        turn = await worker.work(place.folder, prompt.Situation(read_only=True))
    else:
        async with _scratch_worktree(worker, place.project, reviewing) as folder:
            # A reviewer may run the tests, and these have to write files.
            check = place.project.checks.command if reviewing else ""
            situation = prompt.Situation(in_worktree=True, check=check, read_only=not reviewing, env=NO_PROMPTS)
            turn = await worker.work(folder, situation)
    return _verdict(turn, worker) if reviewing else _answer(turn, worker)


def _verdict(turn: Turn, worker: Worker) -> Ending:
    match turn.outcome:
        case "approve":
            return Ending("approve", turn.text)
        case "reject":
            return Ending("reject", turn.text.strip() or "The reviewer gave no reason.")
        case "done" | "question" if not turn.said:
            return Ending("fail", f"It ended with neither `DISPATCHER: approve` nor `reject`.\n\n{turn.text}")
    return unfinished(turn, worker.options)


def _answer(turn: Turn, worker: Worker) -> Ending:
    if turn.outcome != "done":
        return unfinished(turn, worker.options)
    return Ending("complete", turn.text) if turn.text.strip() else Ending("fail", "The command gave no answer.")


@asynccontextmanager
async def _scratch_worktree(worker: Worker, project: Project, reviewing: bool) -> AsyncIterator[Path]:
    """At the commit under review, or else at the tip."""
    claim, shell = worker.claim, worker.shell
    worktree, tip = await worker.patiently(lambda: to_thread(project.take_worktree))
    try:
        shell.masker.folders.append(worktree.folder)
        if reviewing:
            base = await to_thread(_under_review, project, claim.context["review"]["evidence"] or {}) or tip
            await to_thread(worktree.place, base.commit)
            await worker.patiently(lambda: project.prepare(worktree, base, shell))
        else:
            base = await worker.patiently(lambda: project.catch_up(worktree, tip, shell))
        draft = Draft(project, worktree, base, claim.run, "Dropped")
        draft.open()
        try:
            yield worktree.folder
        finally:
            try:
                await to_thread(draft.drop)
            except (GitError, OSError) as error:
                log.warning("%s: its changes stay in %s. %s", claim.name, worktree.top, error)
    finally:
        worktree.release()


def _under_review(project: Project, evidence: dict[str, str]) -> Commit | None:
    """None if the card changed no code, or landed in a clone that this one shares no remote with."""
    commit = evidence.get("commit") or ""
    known = COMMIT_ID.fullmatch(commit) and project.repo.resolve(commit)
    return Commit(commit, project.repo.tree_of(commit)) if known else None
