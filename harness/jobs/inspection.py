"""Reviews and answers: the command looks at the project, and nothing that it does there is kept."""

import logging
from asyncio import to_thread
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from harness import prompt
from harness.command import Turn
from harness.folders import Place
from harness.jobs.draft import Draft
from harness.jobs.endings import Ending, unfinished
from harness.jobs.worker import Worker
from harness.project import Project
from harness.repo.git import GitError
from harness.repo.repository import COMMIT_ID, Commit
from harness.repo.snapshots import Snapshot

log = logging.getLogger(__name__)


async def inspect(worker: Worker, place: Place) -> Ending:
    reviewing, project = worker.claim.kind == "review", place.project
    if project is None:
        turn = await worker.work(place.folder, prompt.Situation(read_only=True))
    else:
        commit = reviewing and (worker.claim.context["review"]["evidence"] or {}).get("commit")
        async with _scratch_worktree(worker, project, commit or "") as draft:
            situation = prompt.Situation(
                in_worktree=True,
                # A reviewer may run the tests, and these have to write files.
                check=project.checks.command if reviewing else "",
                read_only=not reviewing,
                lacks_change=bool(commit) and draft.base.commit != commit,
                env=draft.worktree.environment(worker.shell.env),
            )
            turn = await worker.work(draft.worktree.folder, situation)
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
async def _scratch_worktree(worker: Worker, project: Project, commit: str) -> AsyncIterator[Draft]:
    """At the commit if this clone has it, or else at the tip."""
    claim, shell = worker.claim, worker.shell
    worktree, tip = await worker.patiently(lambda: to_thread(project.take_worktree))
    try:
        shell.masker.folders.append(worktree.folder)
        if await to_thread(lambda: COMMIT_ID.fullmatch(commit) and project.repo.resolve(commit)):
            base = Commit(commit, await to_thread(project.repo.tree_of, commit))
            await to_thread(worktree.place, commit)
        else:
            base = await worker.patiently(lambda: project.catch_up(worktree, tip, shell))
        if claim.kind == "review":
            await worker.patiently(lambda: project.prepare(worktree, base, shell))
        draft = Draft(project, worktree, base, Snapshot(project.repo, claim.run, "Dropped"))
        await to_thread(draft.open)
        try:
            yield draft
        finally:
            try:
                await to_thread(draft.drop)
            except (GitError, OSError) as error:
                log.warning("%s: its changes stay in %s. %s", claim.name, worktree.top, error)
    finally:
        worktree.release()
