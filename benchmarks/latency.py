"""How long until a waiting agent holds its claim, or has its answer."""

import asyncio
import time
from typing import Any

from benchmarks.stage import PAUSE, Stage
from benchmarks.wire import Wire

_WARM_UP = 20


async def keep_waiting(agent: Wire) -> None:
    while not await agent.post("me/next", wait=50):
        pass
    raise AssertionError("A bystander was given a card.")


async def crowd(stage: Stage, size: int) -> list[asyncio.Task[None]]:
    """Agents of the same owner who wait on a board of their own."""
    await stage.api.post("boards", slug="quiet")
    agents = await stage.agents(size, "quiet")
    waits = [asyncio.create_task(keep_waiting(agent)) for agent in agents]
    await stage.until_waiting(size)
    return waits


async def _claim_and_time(agent: Wire) -> tuple[Any, float]:
    return await agent.post("me/next", wait=50), time.perf_counter()


async def create_to_claim(stage: Stage, samples: int, bystanders: int = 0) -> list[float]:
    """Each time lasts until both answers are read: the creator's and the agent's."""
    await stage.enable()
    await stage.api.post("boards", slug="main")
    waits, agent, times = await crowd(stage, bystanders), await stage.agent("worker", ["main"]), []
    for n in range(samples + _WARM_UP):
        waiting = asyncio.create_task(_claim_and_time(agent))
        await asyncio.sleep(PAUSE)
        began = time.perf_counter()
        await stage.api.post("cards", board="main", title=f"Card {n}", labels=["claimable"])
        claim, _ = await waiting
        times.append(time.perf_counter() - began)
        await agent.post(f"cards/{claim['card']['id']}/complete", run=claim["run"])
    await stage.check_finished_once(len(times))
    if ended := next((wait for wait in waits if wait.done()), None):
        ended.result()
    return times[_WARM_UP:]


async def create_to_any_claim(stage: Stage, samples: int, agents: int) -> list[float]:
    """The same where all of the waiting agents could take the card."""
    await stage.enable()
    await stage.api.post("boards", slug="main")
    held: asyncio.Queue[float] = asyncio.Queue()

    async def work(agent: Wire) -> None:
        while True:
            claim, at = await _claim_and_time(agent)
            if claim:
                await agent.post(f"cards/{claim['card']['id']}/complete", run=claim["run"])
                held.put_nowait(at)

    wires, times = await stage.agents(agents, "main"), []
    working = [asyncio.create_task(work(wire)) for wire in wires]
    await stage.until_waiting(len(working))
    for n in range(samples + _WARM_UP):
        await asyncio.sleep(PAUSE)
        began = time.perf_counter()
        await stage.api.post("cards", board="main", title=f"Card {n}", labels=["claimable"])
        times.append(await asyncio.wait_for(held.get(), 60) - began)
    await stage.check_finished_once(len(times))
    return times[_WARM_UP:]


async def completion_to_next(stage: Stage, samples: int) -> list[float]:
    count = samples + _WARM_UP
    stage.load("plan", ({"key": f"T{n}", "title": f"Step {n}"} for n in range(count + 1)), order="sequential")
    holder, other = [await stage.agent(name, ["plan"]) for name in ("first", "second")]
    await stage.enable()
    claim, times = await holder.post("me/next", wait=50), []
    for _ in range(count):
        waiting = asyncio.create_task(_claim_and_time(other))
        await asyncio.sleep(PAUSE)
        began = time.perf_counter()
        await holder.post(f"cards/{claim['card']['id']}/complete", run=claim["run"], result="Done.")
        claim, held = await waiting
        times.append(held - began)
        holder, other = other, holder
    await holder.post(f"cards/{claim['card']['id']}/complete", run=claim["run"])
    await stage.check_finished_once(count + 1)
    return times[_WARM_UP:]


async def question_to_answer(stage: Stage, samples: int) -> list[float]:
    routes = []
    for slug in ("asker", "oracle"):
        await stage.api.post("boards", slug=slug)
        routes.append("/bus/" + (await stage.api.post(f"boards/{slug}/bus-token"))["url"].rpartition("/")[2])
    await stage.api.post("links", boards=["asker", "oracle"], daily_limit=samples + _WARM_UP)
    asker, oracle, times = await stage.connect(), await stage.connect(), []
    for wire, route in zip((asker, oracle), routes, strict=True):
        await wire.tool(route, "list_projects")

    async def answer() -> None:
        [question] = (await oracle.tool(routes[1], "check_messages", wait_seconds=50))["open_questions"]
        await oracle.tool(routes[1], "answer_agent", question_id=question["question_id"], answer="Yes.")

    for n in range(samples + _WARM_UP):
        answering = asyncio.create_task(answer())
        await asyncio.sleep(PAUSE)
        began = time.perf_counter()
        reply = await asker.tool(routes[0], "ask_agent", project="oracle", question=f"Is {n} fine?", wait_seconds=50)
        times.append(time.perf_counter() - began)
        if reply["status"] != "answered":
            raise AssertionError(f"The answer did not come inline: {reply}")
        await answering
    return times[_WARM_UP:]
