"""The parts of an instance, as children forked from one loaded Django. Each imports its code before the fork."""

import asyncio
import gc
from collections.abc import Callable
from functools import partial
from importlib import import_module
from socket import socket

from django.db import connections

from dispatcher_project.processes import keep_memory_compact
from dispatcher_project.running.supervisor import Child, Fork


def web(listener: socket, processes: int) -> list[Child]:
    from dispatcher_project.running.web import run

    if processes > 1:
        # Loaded here, the MCP SDK takes 30 MB once. Loaded on demand, it would take 40 MB in each process.
        import_module("api.mcp.transport")
    return [forked(f"web-{number + 1}", partial(run, listener)) for number in range(processes)]


def workers(*names: str) -> list[Child]:
    from dispatcher_project.running.workers import POOLS, run_worker

    return [forked(name, partial(run_worker, name)) for name in names or POOLS]


def beat() -> list[Child]:
    from dispatcher_project.running.workers import run_beat

    return [forked("beat", run_beat)]


def flower(listener: socket, password: str) -> list[Child]:
    from dispatcher_project.running.flower import run

    return [forked("flower", partial(run, listener, password))]


def demo(url: str, admin_token: str) -> list[Child]:
    from dispatcher_project.demo.crew import Crew
    from dispatcher_project.demo.setting_up import set_up

    keys = asyncio.run(set_up(url, admin_token))
    return [forked("demo", lambda: asyncio.run(Crew(keys).run()))]


def forked(name: str, run: Callable[[], object]) -> Child:
    def run_compactly() -> None:
        # The collector now has few objects to visit. At the start-up's setting, 15 MB of garbage would wait for it.
        gc.set_threshold(2000, 5, 2)
        keep_memory_compact()
        run()

    def spawn() -> Fork:
        connections.close_all()
        # The collector writes to each object that it visits, which would copy every shared page.
        gc.freeze()
        return Fork(name, run_compactly)

    return Child(name, spawn)
