"""Settings as NAME=VALUE: `config`, `board` and `agent`. The server checks the names and values."""

from collections.abc import Sequence
from typing import Any

import click
import orjson

from dispatcher_project.commands.base import NAME, command, connect
from dispatcher_project.commands.client import Json, given, route
from dispatcher_project.commands.dispatching import CONFIG, scope_of
from dispatcher_project.commands.jobs import call_and_wait
from dispatcher_project.commands.output import emit, pairs, table
from dispatcher_project.errors import OperatorError

_LISTS = ("boards", "agents", "reviewers")
name_argument = click.argument("name", type=NAME)
settings_argument = click.argument("settings", nargs=-1, metavar="[NAME=VALUE]...")


def _read(settings: Sequence[str]) -> Json:
    fields: Json = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise OperatorError(f"A setting is NAME=VALUE, not '{setting}'.")
        fields[name.replace("-", "_")] = _value(name, value)
    return fields


def _value(name: str, text: str) -> Any:
    """The API reads numbers and truth values from text, so only null and lists need spelling out."""
    if text == "null":
        return None
    return [part.strip() for part in text.split(",") if part.strip()] if name in _LISTS else text


def _show(found: Json) -> None:
    pairs({name: value if isinstance(value, str) else orjson.dumps(value).decode() for name, value in found.items()})


def edit(path: str, settings: Sequence[str]) -> None:
    api = connect()
    emit(api.patch(path, **_read(settings)) if settings else api.get(path), _show)


def list_rows(path: str, *columns: str) -> None:
    rows = list(connect().each(path))
    emit(rows, lambda _: table(columns, ([_cell(row[name]) for name in columns] for row in rows)))


def _cell(value: Any) -> Any:
    return ",".join(value) if isinstance(value, list) else value


def remove(path: str, name: str) -> None:
    call_and_wait(connect(), "DELETE", route(path, name), {})
    emit({"removed": name}, f"Removed {name}.")


@command()
@settings_argument
def config(settings: tuple[str, ...]) -> None:
    """Show the dispatch settings, after changing those that are given, such as max_running=4."""
    edit(CONFIG, settings)


@click.group()
def board() -> None:
    """List, add, change and remove boards."""


@command("list", under=board)
def list_boards() -> None:
    """List boards."""
    list_rows("boards", "slug", "order", "review", "reviewers", "answers_questions", "name")


@command("add", under=board)
@name_argument
@settings_argument
def add_board(name: str, settings: tuple[str, ...]) -> None:
    """Add a board."""
    emit(connect().post("boards", **_read(settings) | {"slug": name}), _show)


@command("edit", under=board)
@name_argument
@settings_argument
def edit_board(name: str, settings: tuple[str, ...]) -> None:
    """Show a board's settings, after changing those that are given, such as review=true reviewers=ada,bob."""
    edit(route("boards", name), settings)


@command("remove", under=board)
@name_argument
@click.confirmation_option(prompt="Delete the board, with all its cards?", help="Do not ask.")
def remove_board(name: str) -> None:
    """Delete a board and its cards."""
    remove("boards", name)


@click.group()
def agent() -> None:
    """List, change, pause and remove agents. `add_agent` makes one."""


@command("list", under=agent)
def list_agents() -> None:
    """List agents."""
    list_rows("agents", "name", "title", "reports_to", "model", "paused")


@command("edit", under=agent)
@name_argument
@settings_argument
def edit_agent(name: str, settings: tuple[str, ...]) -> None:
    """Show an agent's settings, after changing those that are given, such as max_cost_per_day=20 reports_to=ada."""
    edit(route("agents", name), settings)


@command(under=agent)
@name_argument
@click.argument("board", type=NAME)
@click.option("--manage", is_flag=True, help="It may also create and edit cards there.")
def grant(name: str, board: str, manage: bool) -> None:
    """Let an agent work on a board."""
    made = connect().post("grants", agent=name, board=board, scope=scope_of(manage))
    emit(made, f"{name} works on {board}.")


@command(under=agent)
@name_argument
@click.option("--reason", help="Shown in the status.")
def pause(name: str, reason: str | None) -> None:
    """Stop offers to an agent, until it is resumed."""
    emit(connect().post(route("agents", name, "pause"), **given(reason=reason)), f"Paused {name}.")


@command(under=agent)
@name_argument
def resume(name: str) -> None:
    """End an agent's pause, and reset its breaker."""
    emit(connect().post(route("agents", name, "resume")), f"Resumed {name}.")


@command(under=agent)
@name_argument
def token(name: str) -> None:
    """Replace an agent's token, and print the new one."""
    emit(connect().post(route("agents", name, "token")))


@command("remove", under=agent)
@name_argument
def remove_agent(name: str) -> None:
    """Delete an agent. Its running cards go back to the pool, and those pinned to it are held."""
    remove("agents", name)
