"""How long an owner's own dispatch stalls during their long jobs, on another board or on the job's own."""

import asyncio
import time
from collections.abc import AsyncIterator

from benchmarks.long_jobs import jobs
from benchmarks.stage import PAUSE, Stage
from benchmarks.wire import Wire

#: The board on which an agent works meanwhile, by what to call it.
BOARDS = {"another board": "beside", "the job's board": "big"}


async def longest(stage: Stage, board: str, cards: int) -> AsyncIterator[tuple[str, float, float]]:
    """Each job's name, the seconds of the slowest card to be made, claimed and completed meanwhile, and its own."""
    async with stage:
        await stage.api.post("boards", slug=board)
        worker = await stage.agent("worker", [board])
        await stage.enable()
        todo = jobs(stage, cards)
        if board == "big":
            # A board that is being deleted has no dispatch to keep up, so this one loses only its cards.
            everything = {"filter": {"board": board}}
            todo["delete"] = lambda: stage.owner.api.post("/api/cards/delete", json=everything).raise_for_status()
        for name, job in todo.items():
            began, slowest = time.perf_counter(), 0.0
            running = asyncio.create_task(asyncio.to_thread(job))
            while not running.done():
                asked = time.perf_counter()
                await _one_card(stage, worker, board, name)
                slowest = max(slowest, time.perf_counter() - asked)
                await asyncio.sleep(PAUSE)
            await running
            yield name, slowest, time.perf_counter() - began


async def _one_card(stage: Stage, worker: Wire, board: str, job: str) -> None:
    # These jobs take the card away from the agent, if it is on their board.
    may_lose = board == "big" and job in ("hold", "delete")
    try:
        await stage.api.post("cards", board=board, title="A card", labels=["claimable"], priority=1)
        if claim := await worker.post("me/next", wait=0 if may_lose else 50):
            await worker.post(f"cards/{claim['card']['id']}/complete", run=claim["run"])
    except RuntimeError:
        if not may_lose:
            raise
