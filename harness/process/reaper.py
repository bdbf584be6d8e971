"""The parent of one command, run as a script: `reaper.py SOCKET_FD PROGRAM ARGUMENTS...`.

It ends every descendant when the harness asks, or when the socket closes, which happens however the harness dies.
On Linux it adopts orphans, so a child that called `setsid` cannot slip away. Each command has its own reaper, because
a harness that adopted orphans itself could not tell whose they were, and would lose them if it were killed.

It answers on the socket with lines: `started PID` or `error ERRNO`, and then `exited CODE`.
"""

import os
import select
import site
import sys
import time

# `signal` only wraps this in enums, and importing those is a third of this script's cost, which every command pays.
import _signal as signal  # isort: skip

# How long a command has between SIGTERM and SIGKILL.
GRACE_SECONDS = 3
PR_SET_CHILD_SUBREAPER = 36


class Reaper:
    def __init__(self, harness: int, command: int) -> None:
        self.harness = harness
        self.command = command
        self.known: set = set()

    def reap(self) -> bool:
        """Collects the children that have ended. Returns whether any is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self.command:
                tell(self.harness, "exited", os.waitstatus_to_exitcode(status))

    def send(self, signum: int) -> bool:
        """Signals all that the command started. Returns whether any of it was there, and ours to signal."""
        if self.reap() and not self.known:
            # Most commands leave nothing behind, and so never pay for finding and importing psutil.
            site.main()
        reached = False
        if self.reap() or self.known:
            import psutil

            # They are remembered because, where orphans are not adopted, they leave the tree as their parents end.
            self.known.update(psutil.Process().children(recursive=True))
            for process in self.known:
                try:
                    if os.getpgid(process.pid) != self.command:
                        process.send_signal(signum)
                        reached = reached or process.status() != psutil.STATUS_ZOMBIE
                except (psutil.Error, OSError):
                    continue
        try:
            os.killpg(self.command, signum)
        except OSError:
            return reached
        return True

    def end(self, grace: float) -> None:
        deadline = time.monotonic() + grace
        alive = grace and self.send(signal.SIGTERM)
        # The socket becomes readable if the harness dies meanwhile.
        while alive and time.monotonic() < deadline and not select.select([self.harness], [], [], 0.02)[0]:
            alive = self.send(0)
        while self.send(signal.SIGKILL) and time.monotonic() < deadline + GRACE_SECONDS:
            time.sleep(0.01)
        self.reap()


def tell(harness: int, word: str, number: int | None) -> None:
    try:
        os.write(harness, f"{word} {number}\n".encode())
    except OSError:
        return


def main(harness: int, argv: list[str]) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.set_inheritable(harness, False)
    signalled, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    # A service manager signals every process at once. This one must stay until the others have gone.
    for signum in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: None)
    try:
        command = os.posix_spawnp(argv[0], argv, os.environ, setpgroup=0, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except OSError as error:
        return tell(harness, "error", error.errno)
    tell(harness, "started", command)
    # The harness knows that all output has come when the last writer closes these.
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    reaper, asked = Reaper(harness, command), b""
    try:
        while harness not in select.select([harness, signalled], [], [])[0]:
            os.read(signalled, 4096)
            reaper.reap()
        asked = os.read(harness, 1)
    finally:
        reaper.end(GRACE_SECONDS if asked else 0)
    return None


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
