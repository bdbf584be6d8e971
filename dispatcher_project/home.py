"""The data folder: where it is, the secrets in it, and the note by which commands find a running `up`."""

import fcntl
import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from dispatcher_project.errors import InUse


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that only this user can read. It appears whole or not at all."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as scratch:
        draft = Path(scratch, path.name)
        draft.touch(0o600)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def chosen(cls) -> "Home":
        data = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
        return cls(Path(os.environ.get("DISPATCHER_HOME") or data / "dispatcher").expanduser().absolute())

    @classmethod
    def find(cls) -> "Home":
        """The folder that commands act on. A running demo stands in only while there is no other instance."""
        home = cls.chosen()
        unused = not (home.read("secret_key") or home.running() or os.environ.get("DATABASE_URL"))
        return home.demo if unused and home.demo.running() else home

    @property
    def demo(self) -> "Home":
        return Home(self.path / "demo")

    def make(self) -> None:
        # The demo's folder may come first, and its parent is a data folder too.
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.path.mkdir(0o700, exist_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder and be its only user. Children do not inherit this kind of lock, so it dies with us."""
        self.make()
        with (self.path / "lock").open("a") as lock:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                raise InUse(
                    f"Dispatcher is already running on {self.path}. Stop it, or set DISPATCHER_HOME to another folder."
                ) from None
            yield

    def read(self, name: str) -> str:
        try:
            return (self.path / name).read_text().strip()
        except (FileNotFoundError, NotADirectoryError):
            return ""

    def write(self, name: str, text: str) -> None:
        with private_file(self.path / name) as file:
            file.write(f"{text}\n".encode())

    def secret(self, name: str) -> str:
        """The secret of that name, made on first use."""
        if not self.read(name):
            self.write(name, secrets.token_urlsafe(48))
        return self.read(name)

    def running(self) -> dict[str, Any]:
        """What `up` last noted: its `environment`, its `sockets` folder and its `processes`."""
        note = json.loads(self.read("running.json") or "{}")
        with suppress(KeyError, FileNotFoundError):
            # After a power cut, another user could have made a folder of the same name in /tmp.
            if Path(note["sockets"]).stat().st_uid != (self.path / "running.json").stat().st_uid:
                return {}
        return note

    def environment(self) -> dict[str, str]:
        """The process's environment, completed by that of the `up` which runs on this folder."""
        given = {name: value for name, value in os.environ.items() if value}
        noted = self.running().get("environment", {})
        if given.get("DATABASE_URL") not in (None, noted.get("DATABASE_URL")):
            noted = {}  # The caller means some other instance.
        return {"SECRET_KEY": self.read("secret_key"), **noted, **given}
