"""What long jobs cost."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from benchmarks.stage import Stage
from benchmarks.throughput import backlog
from tests.support.instance import Instance

Job = Callable[[], object]


def jobs(stage: Stage, count: int) -> dict[str, Job]:
    """To be run in this order, once there is an agent "worker". They use only routes that every release has."""
    cards, everything = list(backlog(count)), {"filter": {"board": "big"}}
    by_first_digit = [{"title": f"part {digit}", "agents": ["worker"]} for digit in range(10)]

    def call(method: str, path: str, **body: Any) -> Job:
        return lambda: stage.owner.api.request(
            method, f"/api/{path}", json=body or None, timeout=600
        ).raise_for_status()

    return {
        "dry run": partial(stage.load, "big", cards, dry_run=True),
        "import": partial(stage.load, "big", cards),
        "unchanged import": partial(stage.load, "big", cards),
        "hold": call("POST", "cards/hold", **everything),
        "resume": call("POST", "cards/resume", **everything),
        "rebalance": call("POST", "boards/big/rebalance", routing=[{"label": "claimable", "agents": ["worker"]}]),
        "rebalance among ten rules": call("POST", "boards/big/rebalance", routing=by_first_digit),
        "bulk edit": call("POST", "cards/edit", **everything, add_labels=["edited"]),
        "import that edits every card": partial(stage.load, "big", [card | {"body": "Edited."} for card in cards]),
        "bulk edit of blockers": call("POST", "cards/edit", **everything, add_labels=["blocked-on:nothing"]),
        "delete": call("DELETE", "boards/big"),
    }


async def costs(stage: Stage, cards: int) -> dict[str, tuple[float, float]]:
    """Each job's seconds, and the seconds of CPU time that all of `up` took meanwhile, PostgreSQL included."""
    found = {}
    async with stage:
        await stage.agent("worker", [])
        for name, job in jobs(stage, cards).items():
            began, used = time.perf_counter(), _cpu_seconds(stage)
            job()
            found[name] = time.perf_counter() - began, _cpu_seconds(stage) - used
    return found


async def costs_in(checkout: Path, cards: int) -> dict[str, tuple[float, float]]:
    program, env = [sys.executable, str(checkout.resolve() / "manage.py")], {"PYTHONPATH": str(checkout.resolve())}
    with TemporaryDirectory() as folder, Instance(folder, web_processes=2, program=program, env=env) as instance:
        return await costs(Stage(instance), cards)


def _cpu_seconds(stage: Stage) -> float:
    seconds = 0.0
    for process in psutil.Process(stage.instance.process.pid).children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])  # Its own, and that of its children which have ended.
    return seconds
