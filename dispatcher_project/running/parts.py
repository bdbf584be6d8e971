"""The parts of an instance, as children forked from one loaded Django. Each imports its code before the fork."""

import asyncio
import gc
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from socket import socket

from django.db import connections

from dispatcher_project.processes import keep_memory_compact
from dispatcher_project.running.supervisor import Child, Fork


def web(listener: socket, processes: int) -> list[Child]:
    from dispatcher_project.running.web import run

    if processes > 1:
        # The MCP SDK has hundreds of models, and a server uses few. Pydantic now builds each when it is first used.
        import_module("pydantic").BaseModel.model_config["defer_build"] = True
        # Loaded here, the SDK takes its memory once. Loaded on demand, it would take 40 MB in each process.
        import_module("api.mcp.transport")
    return [forked(f"web-{number + 1}", partial(run, listener)) for number in range(processes)]


def worker(*kinds: str, pulse: Path | None = None, with_beat: bool = False) -> Child:
    from dispatcher_project.running.workers import run_worker

    return forked(kinds[0], partial(run_worker, kinds, pulse, with_beat))


def beat(pulse: Path | None) -> list[Child]:
    from dispatcher_project.running.workers import run_beat

    return [forked("beat", partial(run_beat, pulse))]


def flower(listener: socket, password: str) -> list[Child]:
    from dispatcher_project.running.flower import run

    return [forked("flower", partial(run, listener, password))]


def demo(url: str, admin_token: str) -> list[Child]:
    from dispatcher_project.demo.crew import Crew
    from dispatcher_project.demo.setting_up import set_up

    keys = asyncio.run(set_up(url, admin_token))
    return [forked("demo", lambda: asyncio.run(Crew(keys).run()))]


def forked(name: str, run: Callable[[], object]) -> Child:
    def run_tuned() -> None:
        # The collector now has few objects to visit. At the start-up's setting, 15 MB of garbage would wait for it.
        gc.set_threshold(2000, 5, 2)
        keep_memory_compact()
        # A thread that holds an owner's lock needs the interpreter back after every statement.
        sys.setswitchinterval(0.0005)
        run()

    def spawn() -> Fork:
        connections.close_all()
        # The collector writes to each object that it visits, which would copy every shared page.
        gc.freeze()
        return Fork(name, run_tuned)

    return Child(name, spawn)
