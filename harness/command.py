"""The one way in which the harness runs an agent's command, be it a coding client or anything else."""

import asyncio
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from harness.clients.adapter import Adapter, Launch
from harness.clients.antigravity import Antigravity
from harness.clients.claude_code import ClaudeCode
from harness.clients.codex import Codex
from harness.clients.configs import BUS_NAME
from harness.clients.conversation import Conversation, Limits
from harness.clients.cursor import Cursor
from harness.clients.gemini import Gemini
from harness.clients.outcomes import (
    NO_REASON,
    OUTCOMES,
    REASON_CHARACTERS,
    RESULT_CHARACTERS,
    WORK_OUTCOMES,
    Turn,
    split_outcome,
)
from harness.clients.usage import Usage
from harness.config_files import ConfigError, read_json
from harness.errors import HarnessError
from harness.process import Process, how_it_ended, run
from harness.process.echo import echo
from harness.secrets import Masker

__all__ = ["ADAPTERS", "OUT_OF_QUOTA", "Command", "Limits", "Turn", "bus_url"]

ADAPTERS: dict[str, type[Adapter]] = {one.name: one for one in (ClaudeCode, Codex, Gemini, Antigravity, Cursor)}
OUT_OF_QUOTA = 75  # EX_TEMPFAIL in sysexits.h
# Where `quota_text` is looked for. Earlier output may merely be talking about quotas.
LAST_WORDS_CHARACTERS = 1_000
CHECK_SECONDS = 30


@dataclass
class Command:
    argv: Sequence[str]
    client: type[Adapter] | None
    verbose: bool = False
    quota_text: str | None = None
    _sandbox_failed = False

    @classmethod
    def of(
        cls, argv: Sequence[str], client: str | None = None, *, verbose: bool = False, quota_text: str | None = None
    ) -> Self:
        """Knows a coding client by `client`, else by the program's name. The client `none` is any other command."""
        adapter = ADAPTERS.get(client or "") or _adapter_of(client or argv[0])
        if client not in (None, "none") and adapter is None:
            raise HarnessError(f"There is no client called {client!r}. Choose from: {', '.join(ADAPTERS)}, none.")
        program = shutil.which(argv[0])
        if program is None:
            cure = f"Install it with: {adapter.how_to_install}" if adapter else "For shell syntax, use: sh -c '...'"
            raise HarnessError(f"There is no program called {argv[0]!r}. {cure}")
        if client is None and Path(program).name == "agent" and "cursor" not in os.path.realpath(program).lower():
            # Cursor's program has a name that anyone's script might have.
            adapter = None
        # Cards run in other folders, where a relative path would mean something else.
        return cls([os.path.abspath(program), *argv[1:]], adapter, verbose, quota_text)

    async def preflight(self) -> None:
        """Raises HarnessError, with the cure, if a client is logged out or its sandbox fails. It calls no model."""
        if self.client is None:
            return
        adapter = self.client(Launch(*self._program_and_flags(), os.environ, Path.cwd()))
        if (login := await _check(adapter.login_check())) and adapter.is_logged_out(_said_by(login)):
            raise HarnessError(f"{adapter.title} is not logged in. Run: {adapter.how_to_log_in}")
        if problem := await self._sandbox_problem():
            raise HarnessError(problem)

    async def _sandbox_problem(self) -> str | None:
        assert self.client
        adapter = self.client(Launch(*self._program_and_flags(), os.environ, Path.cwd()))
        check = await _check(adapter.sandbox_check())
        if check and check.exit_code and "bwrap" in _said_by(check):
            self._sandbox_failed = True
            return (
                f"{adapter.title}'s sandbox cannot start here, so it could run no command. It needs unprivileged user "
                f"namespaces, which containers and AppArmor often forbid.\n{_said_by(check).splitlines()[-1]}"
            )
        self._sandbox_failed = False
        return None

    async def turn(
        self,
        prompt: str,
        folder: Path,
        env: Mapping[str, str],
        limits: Limits,
        *,
        session: str | None = None,
        follow_up: str | None = None,
        allow: Sequence[str] = (),
        read_only: bool = False,
        outcomes: Sequence[str] = WORK_OUTCOMES,
        project: Path | None = None,
        masker: Masker | None = None,
        on_line: Callable[[str], object] | None = None,
        on_usage: Callable[[Usage], object] = lambda usage: None,
        stop: asyncio.Event | None = None,
    ) -> Turn:
        """Runs the command in `folder` until it has answered. Raises OSError if it cannot be started.

        A client gets `follow_up` if it can resume `session`, and otherwise `prompt`, which must stand alone. It may
        run the shell commands in `allow`, and edit files unless `read_only`. It can use the bus if `project`, the
        user's own folder, is linked. `outcomes` are those that the answer may give. `on_line` gets masked lines,
        and `on_usage` what a client has spent in the turn so far.
        """
        # A client does not report this itself. Its model would just fail one card after another.
        if self._sandbox_failed and (problem := await self._sandbox_problem()):
            return Turn("blocked", problem)
        masker = masker or Masker(env, folder, project or folder)
        masker.refresh()
        stop = stop or asyncio.Event()

        def show(line: str) -> None:
            if self.verbose and self.client:
                echo(1, f"{line}\n".encode())
            if on_line:
                on_line(line)

        lines = masker.lines(show)
        if self.client:
            launch = Launch(
                *self._program_and_flags(),
                env,
                folder,
                allow=allow,
                read_only=read_only,
                bus_url=bus_url(project, env),
            )
            conversation = Conversation(self.client, launch, limits, outcomes, masker, lines, stop, on_usage)
            turn = await conversation.turn(prompt, session, follow_up)
            out_of_quota = turn.outcome in ("failed", "blocked") and not turn.said and self._says_quota(turn.text)
            return replace(turn, outcome="quota") if out_of_quota else turn
        on_output = lines.feed if on_line else None
        process = await run(
            self.argv,
            folder,
            env,
            timeout=limits.timeout,
            stop=stop,
            prompt=prompt,
            echo=self.verbose,
            on_output=on_output,
        )
        lines.close()
        masker.refresh()
        if process.exit_code is None and stop.is_set():
            return Turn("stopped", "The command was stopped.")
        return self._plain_ending(process, limits, outcomes, masker)

    def _plain_ending(self, process: Process, limits: Limits, outcomes: Sequence[str], masker: Masker) -> Turn:
        output = masker.tail(process.output, REASON_CHARACTERS)
        if process.exit_code is None:
            return Turn("timeout", f"The command timed out after {limits.timeout:g} s.\n\n{output}")
        # Programs put their answer on standard output, and their progress on standard error.
        outcome, text = split_outcome(masker.tail(process.stdout, RESULT_CHARACTERS), OUTCOMES)
        if outcome and outcome not in outcomes:
            return Turn("failed", f"The command said {outcome}, and not one of: {', '.join(outcomes)}.\n\n{output}")
        if process.exit_code == 0 and outcome in (None, "done", "split"):
            return Turn(outcome or "done", text if outcome else text or output, said=bool(outcome))
        if process.exit_code == 0 or outcome in ("question", "failed", "reject"):
            text = masker.tail(text or process.stderr, REASON_CHARACTERS)
            return Turn(str(outcome), text or (NO_REASON if outcome == "failed" else ""), said=True)
        if process.exit_code == OUT_OF_QUOTA or self._says_quota(output):
            return Turn("quota", "Out of quota.")
        return Turn("failed", f"The command {how_it_ended(process.exit_code)}.\n\n{output}")

    def _says_quota(self, text: str) -> bool:
        return bool(self.quota_text and self.quota_text.lower() in text[-LAST_WORDS_CHARACTERS:].lower())

    def _program_and_flags(self) -> tuple[Sequence[str], Sequence[str]]:
        """The client's flags start after its name, which a wrapper such as `npx` may come before."""
        end = next((n for n, word in enumerate(self.argv, 1) if _adapter_of(word) is self.client), 1)
        return self.argv[:end], self.argv[end:]


async def _check(argv: list[str] | None) -> Process | None:
    try:
        return await run(argv, Path.cwd(), os.environ, timeout=CHECK_SECONDS) if argv else None
    except OSError as error:
        raise HarnessError(f"Could not start the command: {error}") from error


def _said_by(process: Process) -> str:
    return process.output.decode(errors="replace").strip()


def _adapter_of(program: str) -> type[Adapter] | None:
    name = Path(program).name.partition("@")[0]
    return next((adapter for adapter in ADAPTERS.values() if name in adapter.programs), None)


def bus_url(project: Path | None, env: Mapping[str, str]) -> str | None:
    """From the user's own folder, because git usually ignores `.mcp.json`, and so a worktree lacks it."""
    with suppress(ConfigError, LookupError, TypeError):
        url = read_json(project / ".mcp.json")["mcpServers"][BUS_NAME]["url"] if project else ""
        if "/bus/" in url:
            return re.sub(r"\$\{(DISPATCHER_BUS_TOKEN_\w+)\}", lambda found: env[found[1]], url)
    return None
