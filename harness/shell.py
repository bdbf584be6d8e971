"""Running the project's own commands: setup, the check and commit hooks."""

import asyncio
import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness import process
from harness.errors import Stopped
from harness.repo.git import NO_PROMPTS, REPOSITORY_VARIABLES
from harness.secrets import Masker

OUTPUT_CHARACTERS = 20_000


class Verdict(NamedTuple):
    command: str
    passed: bool
    output: str  # masked
    commit: str = ""

    def complaint(self, limit: int = OUTPUT_CHARACTERS) -> str:
        return f"`{self.command}` failed.\n\n{self.output[-limit:]}"


def environment(tokens: list[str]) -> dict[str, str]:
    """The harness's own, less Dispatcher's tokens and whatever would point git at the user's checkout."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (name in REPOSITORY_VARIABLES or name.startswith(("DISPATCHER_TOKEN", "DISPATCHER_OWNER_TOKEN")))
        and not (value.startswith("dsa_") or any(token in value for token in tokens))
    }


@dataclass(frozen=True)
class Shell:
    env: Mapping[str, str]
    masker: Masker
    timeout: float
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    on_line: Callable[[str], object] = lambda line: None
    verbose: bool = False

    def say(self, text: str) -> None:
        self.masker.lines(self.on_line).say(text)

    async def run(self, command: str | list[str], folder: Path, name: str = "") -> Verdict:
        """Text goes to `sh`. Running out of time is a failure, and being stopped raises."""
        name = name or (command if isinstance(command, str) else shlex.join(command))
        self.say(f"$ {name}")
        lines = self.masker.lines(self.on_line)
        # Python takes a compiled file for current if its source has the same size and second, as after a checkout.
        env = {**self.env, **NO_PROMPTS, "PWD": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
        argv = ["/bin/sh", "-c", command] if isinstance(command, str) else command
        ran = await process.run(
            argv, folder, env, timeout=self.timeout, stop=self.stop, echo=self.verbose, on_output=lines.feed
        )
        lines.close()
        if self.stop.is_set():
            raise Stopped
        self.masker.refresh()
        ending = f"\nIt timed out after {self.timeout:g} s." if ran.exit_code is None else ""
        output = self.masker.tail(ran.output + ending.encode(), OUTPUT_CHARACTERS)
        return Verdict(self.masker.mask(name), ran.exit_code == 0, output)
