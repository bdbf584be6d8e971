"""A run's agents: what they run, their accounts on the server, and their harnesses."""

import asyncio
import os
import signal
import subprocess
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from dispatcher_project.commands.base import DISPATCHER
from dispatcher_project.commands.client import Client, route
from dispatcher_project.errors import OperatorError
from dispatcher_project.processes import end_with_parent
from harness.command import ADAPTERS, Command

MOST_AGENTS = 64
_STOP_SECONDS = 60


@dataclass(frozen=True)
class Agent:
    #: Such as `claude-2`. The board's slug goes before it, as an agent works in one repo.
    suffix: str
    argv: Sequence[str]

    def name(self, board: str) -> str:
        return f"{board[: 63 - len(self.suffix)]}-{self.suffix}"


def read_agents(text: str | None, command: Sequence[str]) -> list[Agent]:
    """From `claude:2,codex`, or from a number and a command."""
    text = (text or "").strip().lower()
    if command and (not text or text.isdecimal()):
        counts = Counter(agent=int(text or 1))
    elif command or not text or text.isdecimal():
        raise OperatorError("Say who works, as `--agents claude:2,codex:1` or as `--agents 2 -- COMMAND...`.")
    else:
        counts = Counter()
        for part in filter(str.strip, text.split(",")):
            client, _, count = (word.strip() for word in part.partition(":"))
            if not (count or "1").isdecimal():
                raise OperatorError(f"--agents takes CLIENT:NUMBER, not '{part}'.")
            counts[_program_of(client)] += int(count or 1)
    if not 1 <= counts.total() <= MOST_AGENTS:
        raise OperatorError(f"A run takes from 1 to {MOST_AGENTS} agents.")
    return [Agent(f"{kind}-{n + 1}", command or (kind,)) for kind, count in counts.items() for n in range(count)]


def _program_of(client: str) -> str:
    for name, adapter in ADAPTERS.items():
        if client in (name, *adapter.programs):
            return adapter.programs[0]
    raise OperatorError(
        f"There is no client called '{client}'. Choose from {', '.join(ADAPTERS)}, or give `--agents N -- COMMAND...`."
    )


async def check_clients(agents: list[Agent], client: str | None) -> None:
    """Raises the cure if a program is not installed, or not logged in."""
    commands = [Command.of(argv, client) for argv in {agent.argv for agent in agents}]
    for outcome in await asyncio.gather(*(command.preflight() for command in commands), return_exceptions=True):
        if outcome:
            raise outcome


def enrol(api: Client, name: str, board: str, settings: dict[str, object]) -> str:
    """Makes the agent or takes it over, and gives its token. A new one for each run is never stored anywhere."""
    path = route("agents", name)
    if not api.find(path):
        return api.post("agents", name=name, boards=[board], **settings)["token"]
    boards = [grant["board"] for grant in api.each("grants", agent=name)]
    if others := [slug for slug in boards if slug != board]:
        raise OperatorError(
            f"The agent {name} also works on {others[0]}, whose cards would run in this repo. Use another --board."
        )
    if not boards:
        api.post("grants", agent=name, board=board)
    api.patch(path, **settings)
    token = api.post(f"{path}/token")["token"]
    api.post(f"{path}/resume")
    return token


Harnesses = dict[str, "subprocess.Popen[str]"]


@contextmanager
def working(lines: dict[str, tuple[str, list[str]]], on_line: Callable[[str, str], None]) -> Iterator[Harnesses]:
    """Runs a harness for each name, with its token and arguments. Leaving stops them, which saves their work."""
    inherited = {name: value for name, value in os.environ.items() if name != "DISPATCHER_OWNER_TOKEN"}
    harnesses: Harnesses = {}
    readers = []

    def relay(name: str) -> None:
        for line in harnesses[name].stdout or ():
            # With nobody reading our output, the harness must still not block on a full pipe.
            with suppress(OSError, SystemExit):
                on_line(name, line.rstrip())

    try:
        for name, (token, arguments) in lines.items():
            harnesses[name] = subprocess.Popen(
                [*DISPATCHER, "work", *arguments],
                env={**inherited, "DISPATCHER_TOKEN": token},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                start_new_session=True,
                preexec_fn=partial(end_with_parent, signal.SIGTERM),
            )
        readers = [threading.Thread(target=relay, args=[name], daemon=True) for name in harnesses]
        for reader in readers:
            reader.start()
        yield harnesses
    finally:
        for harness in harnesses.values():
            harness.terminate()
        for harness in harnesses.values():
            try:
                harness.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                harness.kill()
        for reader in readers:
            reader.join(1)
