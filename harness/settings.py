"""`dispatcher.toml`. It is read once, from the user's own folder, so no card can change its own check."""

import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from harness.errors import HarnessError

FILE_NAME = "dispatcher.toml"
_TEXT, _NUMBER, _LIST = "text in quotes", "a whole number above 0", "a list of texts in quotes"
_FIELDS = dict.fromkeys(("check", "setup", "branch", "remote", "plan", "subject"), _TEXT)
_FIELDS |= {"copy": _LIST, "check_timeout": _NUMBER}
_AGENT_FIELDS = {"command": _LIST, "client": _TEXT, "model": _TEXT, "token_env": _TEXT, "concurrency": _NUMBER}


@dataclass(frozen=True)
class Settings:
    # None asks for the project's conventional test command, and "" for no check.
    check: str | None = None
    check_timeout: int = 1800
    setup: str = ""
    copy: list[str] = field(default_factory=list)
    branch: str = ""
    remote: str = ""
    plan: str = ""
    subject: str = ""
    agents: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path, **overrides: Any) -> Self:
        """The folder's file, under the overrides that are not None."""
        path = folder / FILE_NAME
        try:
            given = tomllib.loads(path.read_text("utf-8-sig"))
        except FileNotFoundError:
            given = {}
        except (OSError, ValueError) as error:
            raise HarnessError(f"{path} cannot be read: {error}") from None
        agents = given.pop("agents", {})
        if not (isinstance(agents, dict) and all(isinstance(agent, dict) for agent in agents.values())):
            raise HarnessError(f"{path}: each agent needs a table of its own, such as [agents.ada].")
        for name, agent in agents.items():
            if "token" in agent:
                raise HarnessError(f"{path} must not hold {name}'s token. Put it in {token_variable(name, {})}.")
            _validate(agent, _AGENT_FIELDS, f"{path}, [agents.{name}]")
            if not agent.get("command"):
                raise HarnessError(f'{path}: [agents.{name}] needs a command, such as command = ["claude"].')
        if given.get("check") is False:
            given["check"] = ""
        if isinstance(given.get("copy"), str):
            given["copy"] = [given["copy"]]
        _validate(given, _FIELDS, str(path))
        for pattern in given.get("copy", []):
            if Path(pattern).is_absolute() or {"..", ".git"} & set(Path(pattern).parts):
                raise HarnessError(f"{path}: `copy` takes the project's files inside this folder, not {pattern!r}.")
        chosen: dict[str, Any] = {name: value for name, value in overrides.items() if value is not None}
        return cls(**(given | chosen), agents=agents)


def token_variable(name: str, agent: Mapping[str, Any]) -> str:
    return agent.get("token_env") or "DISPATCHER_TOKEN_" + "".join(c if c.isalnum() else "_" for c in name.upper())


def _validate(given: dict[str, Any], fields: dict[str, str], where: str) -> None:
    for name, value in given.items():
        if name not in fields:
            near = difflib.get_close_matches(name.lower(), fields, 1)
            hint = f"Did you mean `{near[0]}`?" if near else f"There are: {', '.join(fields)}."
            raise HarnessError(f"{where}: there is no setting `{name}`. {hint}")
        right = {
            _TEXT: isinstance(value, str),
            _NUMBER: type(value) is int and value > 0,
            _LIST: isinstance(value, list) and all(isinstance(item, str) for item in value),
        }
        if not right[fields[name]]:
            raise HarnessError(f"{where}: `{name}` must be {fields[name]}.")
