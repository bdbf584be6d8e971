"""Claims beside agents that send live output."""

import asyncio
import time

from benchmarks import latency
from benchmarks.stage import Stage
from benchmarks.wire import Wire
from harness.live_log import GAP_SECONDS

LINES_A_SECOND = 20
_LINES = ["tests/test_orders.py::test_a_refund_restores_the_stock PASSED"] * round(LINES_A_SECOND * GAP_SECONDS)


async def claims_beside(stage: Stage, samples: int, loggers: int) -> list[float]:
    """The times from a new card to its claim, while that many agents of its owner log as the harness does."""
    await stage.api.post("boards", slug="noisy")
    agents, over = await stage.agents(loggers, "noisy"), asyncio.Event()

    async def log(agent: Wire, card: str, run: str, due: float) -> None:
        sent = 0
        while not over.is_set():
            await asyncio.sleep(due - time.perf_counter())
            await agent.post(f"cards/{card}/log", run=run, lines=_LINES, first=sent + 1)
            sent, due = sent + len(_LINES), due + GAP_SECONDS
        if [line["n"] for line in (await agent.get(f"cards/{card}/log?after={sent - 1}"))["lines"]] != [sent]:
            raise AssertionError("Lines were lost or doubled.")

    claims = []
    for agent in agents:
        card = await stage.api.post("cards", board="noisy", title="Talk", labels=["claimable"])
        claims.append((agent, card["id"], (await agent.post(f"cards/{card['id']}/claim"))["run"]))
    began = time.perf_counter()
    logging = asyncio.gather(*(log(*claim, began + GAP_SECONDS * n / loggers) for n, claim in enumerate(claims)))
    times = await latency.create_to_claim(stage, samples)
    over.set()
    await logging
    return times
