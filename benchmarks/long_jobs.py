"""How long an owner's own calls stall during their long jobs."""

import asyncio
import time
from collections.abc import Callable

from benchmarks.stage import PAUSE, Stage


async def longest_stall(stage: Stage, job: Callable[[], object]) -> tuple[float, float]:
    """The seconds of the slowest change made beside the job, and of the job. It adds cards to the board "beside"."""
    began, longest = time.perf_counter(), 0.0
    running = asyncio.create_task(asyncio.to_thread(job))
    while not running.done():
        asked = time.perf_counter()
        await stage.api.post("cards", board="beside", title="A card")
        longest = max(longest, time.perf_counter() - asked)
        await asyncio.sleep(PAUSE)
    await running
    return longest, time.perf_counter() - began
