"""Finds the server for a run, or starts one that lasts until the last run on this data folder ends."""

import fcntl
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

from filelock import FileLock

from dispatcher_project.commands import connecting
from dispatcher_project.commands.base import DISPATCHER
from dispatcher_project.commands.client import Client
from dispatcher_project.commands.output import say
from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home
from dispatcher_project.processes import identity, still_there

_STARTED_BY_RUN = "started-by-run"
_LOG = "up.log"


@contextmanager
def serving(owner: str, workspace: str) -> Iterator[Client]:
    if client := connecting.elsewhere(owner, workspace):
        yield client
        return
    home = Home.chosen()
    home.make()
    # Each run holds a shared lock on this file, so whichever gets it alone is the last.
    with (home.path / "runs.lock").open("a") as runs:
        fcntl.flock(runs, fcntl.LOCK_SH)
        try:
            with FileLock(home.path / "starting.lock"):
                client = connecting.running_here(home, owner, workspace) or _start(home, owner, workspace)
            yield client
        finally:
            with suppress(BlockingIOError):
                fcntl.flock(runs, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _stop(home)


def _start(home: Home, owner: str, workspace: str) -> Client:
    say(f"Starting Dispatcher on {home.path}, for as long as this runs.", err=True)
    port, flower_port = _free_ports()
    port = urlsplit(os.environ.get("DISPATCHER_URL", "")).port or port
    log = home.path / _LOG
    with log.open("w") as output:
        # In a session of its own, so that it outlives Ctrl-C while the agents hand their cards back.
        up = subprocess.Popen(
            [*DISPATCHER, "up", "--port", str(port), "--flower-port", str(flower_port), "--web-processes", "1"],
            env={**os.environ, "DISPATCHER_SERVICE": "1", "DISPATCHER_LOG_FORMAT": "text"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    home.write(_STARTED_BY_RUN, json.dumps(identity(up.pid)))
    while "Dispatcher is ready" not in log.read_text(errors="replace"):
        if up.poll() is not None:
            raise OperatorError(f"Dispatcher did not start:\n{log.read_text(errors='replace')[-2000:]}")
        time.sleep(0.05)
    client = connecting.running_here(home, owner, workspace)
    assert client
    login = f", with the login in {home.path / 'credentials'}" if home.read("credentials") else ""
    say(f"The console is at {client.url}/admin/{login}", err=True)
    return client


def _free_ports() -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(2)]


def _stop(home: Home) -> None:
    """Also stops an instance that a killed run left behind, but never one that a person started."""
    if (noted := home.read(_STARTED_BY_RUN)) and (up := still_there(*json.loads(noted))):
        up.terminate()
        while still_there(*json.loads(noted)):
            time.sleep(0.05)
    (home.path / _STARTED_BY_RUN).unlink(missing_ok=True)
