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
        self.number = int(path.name)
        self._file = path.open("rb", buffering=0)

    @property
    def commit(self) -> Commit:
        return Commit(*self._content().decode().split()[:2])

    @property
    def behind(self) -> int:
        return int(self._content().split()[2])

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
    def __init__(self, path: Path, commit: Commit, behind: int) -> None:
        self._file = path.open("xb", buffering=0)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._file.write(f"{commit.commit} {commit.tree} {behind}".encode())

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
        """The member to build on. One that is behind a member that left is about to leave too, and does not count."""
        self.folder.mkdir(parents=True, exist_ok=True)
        members = [Ahead(self.folder / str(number)) for number in sorted(self._numbers())]
        states = {member.number: member.state() for member in members}
        watched = {member.behind for member in members if states[member.number] == "waiting"}
        sound, last = {0}, None
        for member in members:
            if states[member.number] == "landed":
                sound.add(member.number)
            elif states[member.number] == "waiting" and member.behind in sound:
                sound.add(member.number)
                last = member
        for member in members:
            if states[member.number] != "waiting" and member.number not in watched:
                (self.folder / str(member.number)).unlink()
            if member is not last:
                member.close()
        return last

    def join(self, commit: Commit, ahead: Ahead | None) -> Member:
        return Member(self.folder / str(max(self._numbers(), default=0) + 1), commit, ahead.number if ahead else 0)

    def _numbers(self) -> list[int]:
        return [int(name) for name in os.listdir(self.folder) if name.isdecimal()]
