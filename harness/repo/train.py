"""The merge train: the commits that wait to become the tip, each built on the one ahead of it.

Each member is a file that its harness keeps locked, so a member whose harness dies has left. A member watches only
the one just ahead. If that one leaves without landing, it leaves too and joins again, and so on down the train.

The train only saves time. What keeps the branch right is that a tree lands only on the tree it was checked on top of.
"""

import fcntl
import os
import time
from pathlib import Path
from typing import Literal

from harness.locks import try_lock
from harness.repo.repository import Commit

# A harness that is suspended keeps its locks, so a member must also show signs of life.
SILENCE_SECONDS = 10
_LANDED = b" landed"


class Ahead:
    """Another member, as seen from behind. Its file stays readable after it is removed."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)

    @property
    def commit(self) -> Commit:
        return Commit(*self._content().decode().split()[:2])

    def state(self) -> Literal["waiting", "landed", "left"]:
        descriptor = self._file.fileno()
        # The lock is looked at first, because a member says that it has landed before it lets go.
        gone = try_lock(descriptor, fcntl.LOCK_SH) or time.time() - os.fstat(descriptor).st_mtime > SILENCE_SECONDS
        if self._content().endswith(_LANDED):
            return "landed"
        return "left" if gone else "waiting"

    def close(self) -> None:
        self._file.close()

    def _content(self) -> bytes:
        return os.pread(self._file.fileno(), 200, 0)


class Member:
    def __init__(self, path: Path, commit: Commit) -> None:
        self._file = path.open("xb", buffering=0)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._file.write(" ".join(commit).encode())

    def show_life(self) -> None:
        os.utime(self._file.fileno())

    def mark_landed(self) -> None:
        self._file.write(_LANDED)

    def leave(self) -> None:
        """The next to join removes the file."""
        self._file.close()


class Train:
    """Both methods need the repository's lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def last(self) -> Ahead | None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for number in sorted(self._numbers(), reverse=True):
            member = Ahead(self.folder / str(number))
            if member.state() == "waiting":
                return member
            member.close()
            (self.folder / str(number)).unlink()
        return None

    def join(self, commit: Commit) -> Member:
        return Member(self.folder / str(max(self._numbers(), default=0) + 1), commit)

    def _numbers(self) -> list[int]:
        return [int(name) for name in os.listdir(self.folder) if name.isdecimal()]
