"""One run of the agent's command, in a process group of its own."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

# The longest result, at four bytes a character.
TAIL_BYTES = 4 * 65_536 + 4
# How long a command has between SIGTERM and SIGKILL.
GRACE_SECONDS = 3
# Kills the group when its input closes, which happens however the harness dies. Without it, the command of a
# killed harness would go on editing files while another agent works the same card.
WATCHDOG = 'read -r _; kill -s KILL -- "-$0"'


class Process(asyncio.SubprocessProtocol):
    """Keeps only the end of the output, however much there is."""

    def __init__(self, echo: bool) -> None:
        self.echo = echo
        self.stdout = bytearray()
        self.output = bytearray()  # both streams, as they came
        self.exited: asyncio.Future[int] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self.transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        for tail in (self.stdout, self.output) if fd == 1 else (self.output,):
            tail += data
            del tail[:-TAIL_BYTES]
        if self.echo:
            stream = (sys.stdout if fd == 1 else sys.stderr).buffer
            with suppress(OSError):
                stream.write(data)
                stream.flush()

    def process_exited(self) -> None:
        self.exited.set_result(self.transport.get_returncode() or 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    async def stop(self) -> None:
        """End the command and all that it started. Coding clients give their shells groups of their own."""
        descendants: list[psutil.Process] = []
        if self.exited.done():
            # Output may still be on its way through something like `tee`.
            await asyncio.wait([self.drained], timeout=1)
        else:
            with suppress(psutil.Error):
                descendants = psutil.Process(self.transport.get_pid()).children(recursive=True)
        for signum in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.transport.get_pid(), signum)
            for descendant in descendants:
                with suppress(psutil.Error, ProcessLookupError):
                    if os.getpgid(descendant.pid) != self.transport.get_pid():
                        descendant.send_signal(signum)
            await asyncio.wait([self.drained], timeout=GRACE_SECONDS if signum == signal.SIGTERM else 1)


@asynccontextmanager
async def running(
    command: Sequence[str], folder: Path, env: Mapping[str, str], prompt: str, echo: bool
) -> AsyncIterator[Process]:
    """Start the command. Nothing of it is left running once the block ends."""
    with tempfile.TemporaryFile() as stdin:
        # A file, unlike a pipe, cannot fill up under a command that never reads it.
        stdin.write(prompt.encode(errors="replace"))
        stdin.seek(0)
        transport, process = await asyncio.get_running_loop().subprocess_exec(
            lambda: Process(echo), *command, cwd=folder, env=env, stdin=stdin, start_new_session=True
        )
    watchdog = ["/bin/sh", "-c", WATCHDOG, str(transport.get_pid())]
    with subprocess.Popen(watchdog, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True) as guard:
        try:
            yield process
        finally:
            await process.stop()
            guard.kill()
            transport.close()
