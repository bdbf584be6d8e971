"""How many cards a second are finished, and imported."""

import asyncio
import random
import time
from contextlib import suppress
from subprocess import DEVNULL
from typing import Any

import orjson
import psutil

from benchmarks.stage import Stage
from benchmarks.wire import Wire

_AGENTS, _BOARDS = 64, 10


async def _over_rest(agent: Wire) -> None:
    while claim := await agent.post("me/next"):
        while claim:
            path = f"cards/{claim['card']['id']}/complete"
            claim = (await agent.post(path, run=claim["run"], result="Done.", next=True))["next"]


async def _over_mcp(agent: Wire) -> None:
    while (claim := await agent.tool("/mcp", "next_card"))["run"]:
        while claim:
            given = {"card": claim["card"]["id"], "run": claim["run"], "result": "Done.", "next": True}
            claim = (await agent.tool("/mcp", "complete_card", **given))["next"]


async def drain(stage: Stage, cards: int, *, mcp: bool) -> float:
    boards, chance = [f"board-{n}" for n in range(_BOARDS)], random.Random(1)
    for board in boards:
        stage.load(board, ({"title": f"Card {n}", "priority": chance.randrange(5)} for n in range(cards // _BOARDS)))
    agents = [await stage.agent(f"agent-{n}", boards) for n in range(_AGENTS)]
    work = _over_mcp if mcp else _over_rest
    # With dispatch off this takes no card, and warms every process.
    await asyncio.gather(*map(work, agents))
    began = time.perf_counter()
    await stage.enable()
    await asyncio.gather(*map(work, agents))
    seconds = time.perf_counter() - began
    await stage.check_finished_once(cards)
    return cards / seconds


def backlog(cards: int) -> list[dict[str, Any]]:
    """Each card waits for one to three of the fifty before it."""
    chance = random.Random(1)
    return [
        {
            "key": f"T{n}",
            "title": f"Build part {n} of the system",
            "body": "What to do, and how to tell that it is done. " * 4,
            "labels": sorted(
                {f"blocked-on:T{n - chance.randint(1, min(n, 50))}" for _ in range(chance.randint(1, 3)) if n % 100}
            ),
        }
        for n in range(cards)
    ]


def _largest_python(stage: Stage) -> int:
    sizes = [0]
    for process in psutil.Process(stage.instance.process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "python" in process.exe():
                sizes.append(process.memory_info().rss)
    return max(sizes)


def import_by_command(stage: Stage, cards: int) -> tuple[float, float]:
    """Cards a second, the command's start included, and the peak megabytes of the process that does the work."""
    file = stage.instance.folder / "backlog.jsonl"
    file.write_bytes(b"\n".join(map(orjson.dumps, backlog(cards))))
    arguments = ["import_cards", file, "--board", "backlog", "--claimable", "--owner", stage.owner.username, "--json"]
    began, peak = time.perf_counter(), 0
    with (stage.instance.folder / "import.json").open("w+b") as report:
        command = psutil.Popen(
            [*stage.instance.program, *arguments], env=stage.instance.env, stdout=report, stderr=DEVNULL
        )
        while command.poll() is None:
            peak = max(peak, _largest_python(stage))
            time.sleep(0.2)
        seconds = time.perf_counter() - began
        report.seek(0)
        if orjson.loads(report.read())["created"] != cards:
            raise AssertionError("The import lost cards.")
    return cards / seconds, peak / 2**20
