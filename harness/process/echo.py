"""The harness's own output, written by threads. A reader that stalls loses text, and never holds up a heartbeat."""

import atexit
import logging
import os
import select
import threading
from contextlib import suppress
from functools import cache

BACKLOG_BYTES = 8 * 1024 * 1024
# At exit, how long a reader may take nothing before the rest is given up.
PARTING_SECONDS = 1
LEFT_OUT = b"\n[Some output is left out here, because it was not being read.]\n"


class _Writer:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.backlog = bytearray()
        self.changed = threading.Condition()
        threading.Thread(target=self._drain, daemon=True).start()
        atexit.register(self._finish)

    def write(self, data: bytes) -> None:
        with self.changed:
            if len(self.backlog) < BACKLOG_BYTES:
                self.backlog += data
            elif not self.backlog.endswith(LEFT_OUT):
                self.backlog += LEFT_OUT
            self.changed.notify_all()

    def _drain(self) -> None:
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self.backlog)
                piece = bytes(self.backlog[:65_536])
            written = len(piece)
            with suppress(OSError):
                # Another program may have left a shared terminal non-blocking.
                select.select([], [self.fd], [])
                written = os.write(self.fd, piece)
            with self.changed:
                del self.backlog[:written]
                self.changed.notify_all()

    def _finish(self) -> None:
        with self.changed:
            while self.backlog and self.changed.wait(PARTING_SECONDS):
                pass


_writer = cache(_Writer)


def echo(fd: int, data: bytes) -> None:
    """Writes to standard output (1) or standard error (2), without waiting."""
    _writer(fd).write(data)


class EchoHandler(logging.Handler):
    """Logs to standard error, which may be the very pipe that `--verbose` has filled."""

    def emit(self, record: logging.LogRecord) -> None:
        echo(2, f"{self.format(record)}\n".encode(errors="replace"))
