"""A card's work outside git, or with `--in-place`: the command runs in the user's own folder."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from harness import prompt
from harness.errors import Stopped
from harness.jobs import evidence
from harness.jobs.claim import Claim
from harness.jobs.endings import Ending, unfinished
from harness.jobs.worker import MOST_REPAIRS, Worker
from harness.locks import open_folder, try_lock

log = logging.getLogger(__name__)


async def work_in_folder(worker: Worker, folder: Path, check: str) -> Ending:
    claim, shell = worker.claim, worker.shell
    situation = prompt.Situation(check=check, may_fail=claim.may_fail_check)
    async with AsyncExitStack() as stack:
        if worker.command.client or check:
            await stack.enter_async_context(_turn_in(folder, claim))
        # A check that fails already is not held against this card.
        must_pass = bool(check) and not claim.may_fail_check and (await shell.run(check, folder)).passed
        request = ""
        for _ in range(MOST_REPAIRS + 1):
            turn = await worker.work(folder, situation, request)
            if turn.outcome != "done":
                return unfinished(turn, worker.options)
            verdict = await shell.run(check, folder) if check else None
            if verdict is None or verdict.passed or not must_pass:
                return Ending("complete", turn.text, worker.review(), evidence.of_check(verdict))
            request = prompt.repair(f"The check fails: {verdict.command}", verdict.output)
    assert verdict
    return Ending("fail", verdict.complaint(evidence.OUTPUT_IN_REASON), evidence=evidence.of_check(verdict))


@asynccontextmanager
async def _turn_in(folder: Path, claim: Claim) -> AsyncIterator[None]:
    """Two clients in one folder would overwrite each other's edits. The lock holds across harnesses."""
    lock = open_folder(folder)
    try:
        if not try_lock(lock):
            log.info("%s waits for its turn in %s.", claim.name, folder)
        while not try_lock(lock):
            if claim.stop.is_set():
                raise Stopped
            await asyncio.sleep(0.1)
        yield
    finally:
        os.close(lock)
