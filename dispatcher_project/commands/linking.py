"""`link` and `unlink`: the files are written here, and the server says what goes in them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from bus import installing
from bus.installing import Address, State
from bus.repos import hooks as bus_hooks
from dispatcher_project.commands.base import NAME, board_option, command, connect
from dispatcher_project.commands.client import Client, Json, route
from dispatcher_project.commands.output import emit, say
from dispatcher_project.errors import OperatorError
from harness.config_files import read_json
from harness.errors import HarnessError


@command()
@click.argument("path", type=click.Path())
@board_option("The board that this repo's agent speaks for.", required=True)
@click.option(
    "--with",
    "partners",
    type=NAME,
    multiple=True,
    metavar="BOARD",
    help="Also let this project and that one ask each other questions. May be repeated.",
)
@click.option("--hooks", is_flag=True, help="Have a running Claude Code notice waiting questions.")
@click.option("--rotate", is_flag=True, help="Replace the project's token, here and in its other repos.")
@click.option("--check", is_flag=True, help="Only print the entry's state.")
def link(path: str, board: str, partners: tuple[str, ...], hooks: bool, rotate: bool, check: bool) -> None:
    """Put a repo on the bus as a board's project. Only the 'dispatch' entry of its .mcp.json is touched.

    PATH is the folder in which the agent is started.
    """
    folder = Path(path).expanduser().resolve()
    if not folder.is_dir():
        raise OperatorError(f"{folder} is not a folder.")
    if check and (partners or hooks or rotate):
        raise OperatorError("--check changes nothing, so it cannot go with --with, --hooks or --rotate.")
    if board in partners:
        raise OperatorError("--with takes another board than --board.")
    api = connect()
    api.require_owner("link")
    for slug in (board, *partners):
        api.get(route("boards", slug))
    if check:
        emit({"path": str(folder), "state": installing.state_in(folder, board, _address(api, board))}, _show)
        return
    with _reporting_conflicts(folder):
        done = _install(api, folder, board, rotate=rotate, hooks=hooks)
    for partner in set(partners).difference(_partners(api, board)):
        api.post("links", boards=[board, partner])
    report = {"path": str(folder), "state": State.INSTALLED, "board": board, "linked_with": _partners(api, board)}
    emit(report | done, _show_linked)


def _install(api: Client, folder: Path, board: str, *, rotate: bool, hooks: bool) -> Json:
    # Files that would be refused are refused before a token is rotated for their sake.
    installing.entry_in(read_json(folder / installing.FILE))
    if hooks:
        read_json(folder / bus_hooks.FILE)
    before = _address(api, board)
    if mints := rotate or not before.token:
        api.post(route("boards", board, "bus-token"))

    def write() -> bool:
        return installing.write(folder, board, lambda: _address(api, board))

    from_environment = write()
    if api.is_local:
        api.post("repos", path=str(folder), board=board)
    # A rotation that came before the server knew this repo has passed it by.
    if installing.state_in(folder, board, address := _address(api, board)) == State.STALE:
        write()
    if hooks:
        bus_hooks.install(folder)
    export = {installing.variable_of(board): address.token} if from_environment else {}
    return {"export": export, "rotated": bool(mints and before.digest)}


@command()
@click.argument("path", type=click.Path())
def unlink(path: str) -> None:
    """Take the bus's entry and hooks out of a repo, even one that is gone. The project keeps its token and links."""
    folder, api = Path(path).expanduser().resolve(), connect()
    with _reporting_conflicts(folder):
        if (folder / installing.FILE).exists():
            installing.remove(folder)
        bus_hooks.remove(folder)
    if api.is_local:
        api.as_myself().post("repos", path=str(folder), board=None)
    emit({"path": str(folder), "state": State.ABSENT}, _show)


def _address(api: Client, board: str) -> Address:
    return Address(**api.get(route("boards", board, "bus-address")))


def _partners(api: Client, board: str) -> list[str]:
    return sorted(slug for link in api.each("links", board=board) for slug in link["boards"] if slug != board)


@contextmanager
def _reporting_conflicts(folder: Path) -> Iterator[None]:
    """Files that have to be left alone give the state `conflict`, and a failing exit."""
    try:
        yield
    except HarnessError as error:
        emit({"path": str(folder), "state": State.CONFLICT, "detail": str(error)}, _show)
        raise OperatorError(str(error)) from None


def _show(report: Json) -> None:
    say(f"{report['path']}: {report['state']}")


def _show_linked(report: Json) -> None:
    _show(report)
    if report["rotated"]:
        say(f"'{report['board']}' has a new token. Its old address no longer works.")
    for variable, token in report["export"].items():
        say("Git tracks .mcp.json, so it holds no token. Run this before you start the agent:")
        say(f"  export {variable}={token}")
    if report["linked_with"]:
        say(f"'{report['board']}' can ask, and be asked by: {', '.join(report['linked_with'])}.")
    else:
        say(f"'{report['board']}' is linked with no other project yet. Add one with --with BOARD.")
    say("Restart the agent in that folder to load the entry.")
