"""What every coding client's adapter has in common."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from pathlib import Path
from typing import Any, ClassVar

from harness.clients.configs import RUN_HEADER
from harness.clients.errors import kind_of_error, reset_time
from harness.clients.usage import NOTHING, Usage

Event = dict[str, Any]
SHOWN_OUTPUT_LINES = 20


@dataclass(frozen=True)
class Launch:
    """What one start of a client is to do."""

    program: Sequence[str]  # with any wrapper before it, such as `npx`
    flags: Sequence[str]  # the user's own
    env: Mapping[str, str]
    folder: Path
    session: str | None = None
    # What the client had counted by the end of the session's last turn.
    counted: Usage = NOTHING
    allow: Sequence[str] = ()
    read_only: bool = False
    budget: float | None = None
    bus_url: str | None = None

    @property
    def bus_headers(self) -> dict[str, str]:
        return {RUN_HEADER: run} if (run := self.env.get("DISPATCHER_RUN")) else {}


class Adapter:
    """One start of a client: builds its command line, and reads its events."""

    name: ClassVar[str]
    title: ClassVar[str]
    programs: ClassVar[tuple[str, ...]]
    how_to_install: ClassVar[str]
    how_to_log_in: ClassVar[str]
    # Whether it is stopped with SIGTERM first.
    grace: ClassVar[bool] = True

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.flags = list(launch.flags)
        self.env = dict(launch.env)
        self.session: str | None = None
        self.counted = launch.counted
        self.answer = ""
        # Whether the model has said or done anything, and whether the client has sent its last event.
        self.began = False
        self.finished = False
        self.error: str | None = None
        # "quota", "blocked", "server" or "budget", for an error that is not the card's fault.
        self.trouble: str | None = None
        self.resets_at: datetime | None = None
        self.requests: dict[object, Usage] = {}
        # Removes the files that were written for this start.
        self.cleanup = ExitStack()
        self._unshown = ""

    def argv(self) -> list[str]:
        raise NotImplementedError

    def stdin(self, prompt: str) -> str:
        return prompt

    def read(self, event: Event) -> Iterator[str]:
        """Takes in one event, and yields what a person watching should see of it."""
        raise NotImplementedError

    def poll(self) -> None:
        """Called now and then, for clients that keep their running usage outside the event stream."""

    def login_check(self) -> list[str] | None:
        """A command that costs nothing, and fails if the client is logged out."""
        return None

    def sandbox_check(self) -> list[str] | None:
        """A command that fails if the client's sandbox cannot start on this machine."""
        return None

    def is_logged_out(self, check_output: str) -> bool:
        return "not logged in" in check_output.lower()

    @property
    def lost_session(self) -> bool:
        """Asked to resume a session that is gone, Codex starts a new one, which knows nothing of the card."""
        return bool(self.launch.session and self.session and self.session != self.launch.session)

    def usage(self) -> Usage:
        return reduce(Usage.plus, self.requests.values(), NOTHING)

    def fail(self, message: str, trouble: str | None = None) -> None:
        self.error = message
        self.trouble = trouble or kind_of_error(message)
        self.resets_at = self.resets_at or reset_time(message)

    def has(self, *names: str) -> bool:
        """Whether the user gave one of these flags."""
        return any(flag.partition("=")[0] in names for flag in self.flags)

    def take(self, *names: str, valued: bool = True) -> list[str]:
        """Removes the user's flags of these names, and returns their values."""
        kept, values, flags = [], [], iter(self.flags)
        for flag in flags:
            name, equals, value = flag.partition("=")
            if name not in names:
                kept.append(flag)
            elif valued:
                values.append(value if equals else next(flags, ""))
        self.flags = kept
        return values

    def unless_given(self, flag: str, *values: str, or_any_of: Sequence[str] = ()) -> list[str]:
        return [] if self.has(flag, *or_any_of) else [flag, *values]

    def whole_lines(self, delta: str) -> str:
        """For text that comes in pieces: what can be shown so far. A piece may end in the middle of a secret."""
        whole, _, self._unshown = (self._unshown + delta).rpartition("\n")
        return whole

    def home(self, variable: str, default: str) -> Path:
        return Path(self.env.get(variable) or Path(self.env.get("HOME") or Path.home(), default))


def allowed_commands(checks: Sequence[str]) -> list[str]:
    """Clients approve each command of a shell line by itself."""
    parts = (part.strip() for check in checks for part in (check, *re.split(r"&&|\|\||[;|\n]", check)))
    return list(dict.fromkeys(filter(None, parts)))


def tool_call(name: object, arguments: object) -> str:
    if isinstance(arguments, dict):
        for key in ("command", "CommandLine", "TargetFile", "file_path", "path", "pattern", "url"):
            if isinstance(arguments.get(key), str):
                return f"> {name}: {arguments[key]}"
    return f"> {name}: {json.dumps(arguments, ensure_ascii=False)}" if arguments else f"> {name}"


def tool_output(text: object) -> str:
    """Its first lines. They are cut only between lines, where no secret is cut in two."""
    lines = str(text or "").rstrip().split("\n", SHOWN_OUTPUT_LINES)
    if len(lines) > SHOWN_OUTPUT_LINES:
        lines[-1] = "…"
    return "\n".join(f"  {line}" for line in lines)
