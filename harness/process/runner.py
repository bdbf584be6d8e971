"""One run of a program, under a reaper of its own."""

import asyncio
import os
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from harness.process.echo import echo as show

# The longest result, at four bytes a character, and enough more that a secret which this cuts in two is left out.
TAIL_BYTES = 4 * 65_536 + 16_384
REAPER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py")))

OnOutput = Callable[[int, bytes], object]


class Process(asyncio.SubprocessProtocol):
    """Keeps only the end of the output, however much there is."""

    def __init__(self, echo: bool, on_output: OnOutput | None) -> None:
        self.echo = echo
        self.on_output = on_output
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.output = bytearray()  # both streams, as they came
        self.exited: asyncio.Future[int] = asyncio.Future()
        # None for a program that had to be stopped.
        self.exit_code: int | None = None
        self.drained: asyncio.Future[None] = asyncio.Future()
        self.reaped: asyncio.Future[None] = asyncio.Future()
        self._open = {1, 2}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        for tail in (self.stdout if fd == 1 else self.stderr, self.output):
            tail += data
            del tail[:-TAIL_BYTES]
        if self.echo:
            show(fd, data)
        if self.on_output:
            self.on_output(fd, data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open.discard(fd)
        if not self._open:
            self.drained.set_result(None)

    def process_exited(self) -> None:
        self.reaped.set_result(None)

    async def wait(self, timeout: float | None, stop: asyncio.Event | None = None) -> bool:
        """Waits until the program exits, the time is up or `stop` is set. Returns whether it has exited."""
        stopping: asyncio.Future[Any] = asyncio.ensure_future((stop or asyncio.Event()).wait())
        try:
            await asyncio.wait([self.exited, stopping], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            stopping.cancel()
        return self.exited.done()


@asynccontextmanager
async def running(
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    prompt: str = "",
    echo: bool = False,
    on_output: OnOutput | None = None,
    grace: bool = True,
) -> AsyncIterator[Process]:
    """Starts the command, or raises OSError. Nothing of it is left running once the block ends.

    With `grace`, what still runs then gets SIGTERM, and some seconds, before SIGKILL.
    """
    ours, theirs = socket.socketpair()
    answers, requests = await asyncio.open_unix_connection(sock=ours)
    try:
        with theirs, tempfile.TemporaryFile() as stdin:
            # A file, unlike a pipe, cannot fill up under a command that never reads it.
            stdin.write(prompt.encode(errors="replace"))
            stdin.seek(0)
            transport, process = await asyncio.get_running_loop().subprocess_exec(
                lambda: Process(echo, on_output),
                *(*REAPER, str(theirs.fileno()), *command),
                cwd=folder,
                env=env,
                stdin=stdin,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        word, _, number = (await answers.readline()).partition(b" ")
        if word != b"started":
            await asyncio.wait([process.reaped])
            transport.close()
            raise OSError(int(number or 0), os.strerror(int(number or 0)), command[0])
        listening = asyncio.create_task(_await_exit(answers, int(number), process))
        try:
            yield process
        finally:
            if process.exited.done():
                process.exit_code = process.exited.result()
                # Output may still be on its way through something like `tee`.
                await asyncio.wait([process.drained], timeout=1)
            if grace:
                requests.write(b"!")
            else:
                requests.write_eof()
            await asyncio.wait([process.reaped, listening])
            await asyncio.wait([process.drained], timeout=1)
            transport.close()
    finally:
        requests.close()


async def _await_exit(answers: asyncio.StreamReader, pid: int, process: Process) -> None:
    code = b""
    with suppress(ConnectionError):
        code = (await answers.readline()).partition(b" ")[2]
    if not code:
        # Someone killed the reaper, so the process group is all that can still be found.
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    process.exited.set_result(int(code or -signal.SIGKILL))


async def run(
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    *,
    timeout: float | None = None,
    stop: asyncio.Event | None = None,
    prompt: str = "",
    echo: bool = False,
    on_output: OnOutput | None = None,
) -> Process:
    """Runs the command to its end. `exit_code` is None if `timeout` or `stop` came first."""
    async with running(command, folder, env, prompt, echo, on_output) as process:
        await process.wait(timeout, stop)
    return process


def how_it_ended(exit_code: int | None) -> str:
    if exit_code is None:
        return "was stopped"
    return f"exited with code {exit_code}" if exit_code >= 0 else f"was killed by signal {-exit_code}"
