"""Keeps child processes running, and leaves none behind."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import current_process
from typing import Protocol

from setproctitle import setproctitle

from dispatcher_project.errors import OperatorError
from dispatcher_project.processes import end_with_parent

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
#: A child that dies younger than this is restarted after a growing pause.
_SETTLED_SECONDS = 3.0
_LONGEST_PAUSE = 5.0
_FAILURES_AT_START = 5

logger = logging.getLogger(__name__)


class Process(Protocol):
    pid: int

    def poll(self) -> int | None: ...


class Fork:
    """Runs a function in a copy of this process, so that what is already imported is shared."""

    def __init__(self, name: str, run: Callable[[], object]) -> None:
        self._status: int | None = None
        sys.stdout.flush()
        # Until the child has dropped our handlers, a signal would make it run our clean-up.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self.pid = os.fork()
            if not self.pid:
                os._exit(self._run(name, run))
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    @staticmethod
    def _run(name: str, run: Callable[[], object]) -> int:
        try:
            current_process().name = name
            setproctitle(f"dispatcher: {name}")
            os.setsid()  # Ctrl-C reaches the supervisor alone, which stops its children in order.
            end_with_parent(signal.SIGTERM)
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            run()
        except SystemExit as leaving:
            return int(bool(leaving.code))
        except BaseException:
            logger.exception("%s failed", name)
            return 1
        return 0

    def poll(self) -> int | None:
        if self._status is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            self._status = os.waitstatus_to_exitcode(ended[1])
        return self._status


@dataclass
class Child:
    name: str
    spawn: Callable[[], Process]
    stop_signal: signal.Signals = signal.SIGTERM
    #: How long it may take to stop before it is killed.
    grace_seconds: float = 5.0
    #: Why it keeps dying, where its own output does not say.
    failure: Callable[[], OperatorError] | None = None
    #: Whether it runs but can no longer be reached, and so has to be restarted.
    unreachable: Callable[[], bool] = lambda: False
    process: Process | None = None
    started_at: float = 0.0
    restart_at: float = 0.0
    early_deaths: int = 0

    @property
    def alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def send(self, number: signal.Signals) -> None:
        if self.process and self.alive:
            with suppress(ProcessLookupError):
                os.kill(self.process.pid, number)


class Supervisor:
    """A context in which a stop signal ends the block, and whose end stops every child."""

    def __init__(self, on_spawn: Callable[[dict[str, int]], None] = lambda pids: None) -> None:
        self._on_spawn = on_spawn
        self._stages: list[list[Child]] = []
        self._stopping = False

    def __enter__(self) -> "Supervisor":
        for number in STOP_SIGNALS:
            if not (number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN):  # As under nohup.
                signal.signal(number, self._interrupt)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        self._stopping = True
        for stage in reversed(self._stages):
            _stop(stage)
        return kind is KeyboardInterrupt

    @property
    def children(self) -> list[Child]:
        return [child for stage in self._stages for child in stage]

    def start(self, children: list[Child]) -> None:
        """Children that are started together are stopped together, and before those started earlier."""
        self._stages.append(children)
        for child in children:
            self._spawn(child)

    def wait_for(self, condition: Callable[[], bool]) -> None:
        """Waits for a step of the start, and gives up if a child keeps dying."""
        while not condition():
            self._tend()
            for child in self.children:
                if child.early_deaths >= _FAILURES_AT_START:
                    raise child.failure() if child.failure else OperatorError(f"{child.name} keeps failing to start.")
            time.sleep(0.05)

    def run(self) -> None:
        while True:
            self._tend()
            time.sleep(0.25)

    def _interrupt(self, *_: object) -> None:
        if not self._stopping:
            self._stopping = True
            raise KeyboardInterrupt

    def _tend(self) -> None:
        if self._stopping:  # Python drops an exception that a signal raises inside a finaliser.
            raise KeyboardInterrupt
        now = time.monotonic()
        for child in self.children:
            if child.unreachable() and child.alive:
                logger.warning("%s can no longer be reached, and is being stopped", child.name)
                child.send(child.stop_signal)
            if child.process and (status := child.process.poll()) is not None:
                child.process = None
                child.early_deaths = child.early_deaths + 1 if now - child.started_at < _SETTLED_SECONDS else 0
                child.restart_at = now + min(child.early_deaths**2 / 10, _LONGEST_PAUSE)
                how = f"by signal {-status}" if status < 0 else f"with status {status}"
                logger.warning("%s ended %s, and will be restarted", child.name, how)
            if child.process is None and now >= child.restart_at:
                try:
                    self._spawn(child)
                except (OSError, OperatorError) as error:
                    child.restart_at = now + _LONGEST_PAUSE
                    logger.error("Could not restart %s: %s", child.name, error)

    def _spawn(self, child: Child) -> None:
        child.process = child.spawn()
        child.started_at = time.monotonic()
        self._on_spawn({each.name: each.process.pid for each in self.children if each.process})


def _stop(children: list[Child]) -> None:
    asked_at = time.monotonic()
    for child in children:
        child.send(child.stop_signal)
        child.send(signal.SIGCONT)
    while left := [child for child in children if child.alive]:
        for child in left:
            if time.monotonic() - asked_at > child.grace_seconds:
                child.send(signal.SIGKILL)
        time.sleep(0.02)
