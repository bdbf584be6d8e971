import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dispatcher_project.errors import OperatorError
from dispatcher_project.processes import end_with_parent
from dispatcher_project.servers import keep_socket_folder


class Server(ABC):
    name: str
    stop_signal: signal.Signals

    def __init__(self, folder: Path, sockets: Path) -> None:
        self.folder = folder
        self.sockets = sockets
        self.log = folder / f"{self.name}.log"
        self._has_socket = False

    @property
    @abstractmethod
    def url(self) -> str: ...

    @property
    @abstractmethod
    def socket(self) -> Path: ...

    @abstractmethod
    def spawn(self) -> subprocess.Popen[bytes]:
        """Start the server, first fetching its program and making its data if need be."""

    @abstractmethod
    def answers(self) -> bool: ...

    def has_lost_its_socket(self) -> bool:
        """True once for each loss. Such a server runs on, but takes no new connection until it is restarted."""
        had_socket, self._has_socket = self._has_socket, self.socket.exists()
        keep_socket_folder(self.sockets)
        return had_socket and not self._has_socket

    def wait_until_ready(self, process: subprocess.Popen[bytes]) -> None:
        # No deadline: recovery after a crash takes as long as it takes.
        while not self.answers():
            if process.poll() is not None:
                raise self.failure()
            time.sleep(0.02)

    @contextmanager
    def running(self) -> Iterator[subprocess.Popen[bytes]]:
        with self.spawn() as process:
            try:
                self.wait_until_ready(process)
                yield process
            finally:
                process.send_signal(self.stop_signal)

    def failure(self) -> OperatorError:
        last_lines = " ".join(self.log.read_text(errors="replace").splitlines()[-2:])
        return OperatorError(f"{self.name} did not start: {last_lines} (see {self.log})")

    def launch(self, command: list[Any], **options: Any) -> subprocess.Popen[bytes]:
        self._has_socket = False
        self.log.touch(0o600)
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C must reach the supervisor alone, which stops the servers after their clients.
                start_new_session=True,
                preexec_fn=lambda: end_with_parent(self.stop_signal),
                **options,
            )
