"""Locks between harnesses on one machine. The kernel frees an flock when its holder dies, so none is ever stale."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.errors import Blocked

PATIENCE_SECONDS = 20


def try_lock(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """For short steps. A holder that is frozen leads to an error, rather than a wait without end."""
    with path.open("a") as file:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not try_lock(file.fileno()):
            if time.monotonic() > deadline:
                raise Blocked(f"Another harness has held {path} for over {PATIENCE_SECONDS} s. Is it suspended?")
            time.sleep(0.002)
        yield


def open_folder(folder: Path) -> int:
    """A descriptor by which the folder itself can be locked, which puts no file in it."""
    return os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
