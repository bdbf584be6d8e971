"""The note that `up` keeps in the data folder: commands find it by this, and the next `up` clears up after it."""

import json
import os
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from dispatcher_project.home import Home
from dispatcher_project.processes import identity, still_there
from dispatcher_project.servers import make_socket_folder
from dispatcher_project.servers.postgres import Postgres

_LEFTOVER_GRACE_SECONDS = 30


@dataclass
class Note:
    home: Home
    sockets: Path
    environment: dict[str, str] = field(default_factory=dict)

    def write(self, pids: dict[str, int]) -> None:
        processes = {name: identity(pid) for name, pid in pids.items()}
        note = {
            "pid": os.getpid(),
            "environment": self.environment,
            "sockets": str(self.sockets),
            "processes": processes,
        }
        self.home.write("running.json", json.dumps(note))


@contextmanager
def occupying(home: Home) -> Iterator[Note]:
    """Be the one process that runs servers on this data folder."""
    with home.locked():
        _end_leftovers(home)
        _forget(home)
        note = Note(home, make_socket_folder())
        try:
            note.write({})
            yield note
        finally:
            shutil.rmtree(note.sockets, ignore_errors=True)
            (home.path / "running.json").unlink(missing_ok=True)


def _forget(home: Home) -> None:
    if sockets := home.running().get("sockets"):
        shutil.rmtree(sockets, ignore_errors=True)


def _end_leftovers(home: Home) -> None:
    """Ends the children of an `up` that was killed. Only PostgreSQL has anything to put in order."""
    noted = home.running().get("processes", {})
    deadline = time.monotonic() + _LEFTOVER_GRACE_SECONDS
    while left := {name: process for name, each in noted.items() if (process := still_there(*each))}:
        for name, process in left.items():
            gently = name == Postgres.name and time.monotonic() < deadline
            with suppress(psutil.NoSuchProcess):
                process.send_signal(Postgres.stop_signal if gently else signal.SIGKILL)
                process.resume()
        time.sleep(0.05)
