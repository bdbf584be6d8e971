"""Agents that work at the same time, on cards that arrive as they go."""

import asyncio
import statistics
import time

from benchmarks.stage import Stage
from benchmarks.wire import Wire

AGENTS = 16
_WARM_UP = 10


async def steady(stage: Stage, rounds: int, *, pinned: bool) -> float:
    """Cards a second, when each agent has a card created for it, claims one and completes it, over and over."""
    await stage.api.post("boards", slug="main")
    await stage.enable()
    names = [f"agent-{n}" for n in range(AGENTS)]
    wires = [(await stage.connect(stage.owner.token), await stage.agent(name, ["main"])) for name in names]

    async def work(name: str, owner: Wire, agent: Wire, count: int) -> None:
        for n in range(count):
            pin = {"assignee": name} if pinned else {}
            await owner.post("cards", board="main", title=f"Card {n}", labels=["claimable"], **pin)
            claim = await agent.post("me/next", wait=50)
            await agent.post(f"cards/{claim['card']['id']}/complete", run=claim["run"], result="Done.")

    for count in (_WARM_UP, rounds):
        began = time.perf_counter()
        await asyncio.gather(*(work(name, *pair, count) for name, pair in zip(names, wires, strict=True)))
    seconds = time.perf_counter() - began
    await stage.check_finished_once(AGENTS * (_WARM_UP + rounds))
    return AGENTS * rounds / seconds


async def among_pinned(stage: Stage, agents: int, samples: int) -> float:
    """The median seconds of one agent's `next` and `complete`, while all others are busy and have more cards pinned."""
    await stage.api.post("boards", slug="main")
    worker, *others = await stage.agents(agents, "main")
    pins = [0] * (samples + _WARM_UP) + [*range(1, agents)] * 3
    stage.load("main", ({"title": f"Card {n}", "assignee": f"agent-{pin}"} for n, pin in enumerate(pins)))
    await stage.enable()
    await asyncio.gather(*(other.post("me/next", wait=50) for other in others))
    times = []
    for _ in range(samples + _WARM_UP):
        began = time.perf_counter()
        claim = await worker.post("me/next", wait=50)
        await worker.post(f"cards/{claim['card']['id']}/complete", run=claim["run"])
        times.append(time.perf_counter() - began)
    await stage.check_finished_once(len(times))
    await stage.api.call("DELETE", "/api/dispatcher/config")
    return statistics.median(times[_WARM_UP:])
