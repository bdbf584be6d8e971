"""Nothing outlives its run, and no reader holds the harness up."""

import asyncio
import os
import signal
import subprocess
import sys

import pytest

from harness.process import run, running
from tests.connecting.project import has_ended
from tests.support.instance import ROOT, wait_until

linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lets a process adopt orphans.")
# An orphan in a session of its own, with no environment to know it by.
DAEMON = (
    "(setsid env -i sh -c 'echo $$ > pid; exec sleep 300' >/dev/null 2>&1 &); until [ -s pid ]; do sleep 0.02; done"
)


def pid_in(folder):
    return wait_until(lambda: (folder / "pid").exists() and (folder / "pid").read_text().strip())


@linux
def test_a_run_ends_its_own_daemons_and_no_other_runs(tmp_path):
    (other := tmp_path / "other").mkdir()

    async def both():
        async with running(["sh", "-c", f"{DAEMON}; sleep 300"], other, os.environ):
            others = await asyncio.to_thread(pid_in, other)
            assert (await run(["sh", "-c", DAEMON], tmp_path, os.environ)).exit_code == 0
            assert has_ended(pid_in(tmp_path)) and not has_ended(others)
        assert has_ended(others)

    asyncio.run(both())


@linux
def test_a_killed_harness_leaves_nothing(tmp_path):
    code = "import asyncio, sys, harness.process; asyncio.run(harness.process.run(sys.argv[2:], sys.argv[1], {}))"
    command = [sys.executable, "-c", code, tmp_path, "sh", "-c", f"trap '' TERM; {DAEMON}; sleep 300"]
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True) as harness:
        daemon = pid_in(tmp_path)
        os.killpg(harness.pid, signal.SIGKILL)
    wait_until(lambda: has_ended(daemon))


def test_a_stopped_command_gets_time_to_tidy_up(tmp_path):
    script = "trap 'sleep 0.2; echo tidied; exit' TERM; echo ready; while :; do sleep 0.05; done"
    stop = asyncio.Event()
    process = asyncio.run(run(["sh", "-c", script], tmp_path, os.environ, stop=stop, on_output=lambda *_: stop.set()))
    assert (process.exit_code, process.stdout) == (None, b"ready\ntidied\n")


def test_a_command_starts_with_the_usual_signals(tmp_path):
    process = asyncio.run(run(["sh", "-c", "yes | head -1; kill -INT $$"], tmp_path, os.environ))
    assert (process.exit_code, process.output) == (-signal.SIGINT, b"y\n")


def test_a_program_that_cannot_start_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="no-such-program"):
        asyncio.run(run(["no-such-program"], tmp_path, os.environ))


def test_a_reader_that_stalls_holds_up_neither_the_command_nor_the_log_nor_the_exit(tmp_path):
    code = """
import asyncio, logging, os
from harness.process import echo, run
logging.basicConfig(handlers=[echo.EchoHandler()])
asyncio.run(run(["head", "-c", "20000000", "/dev/zero"], ".", os.environ, echo=True))
logging.warning("Still going.")
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as it:
        assert it.wait(60) == 0
