"""What the owner's commands share: their options, their connection, and how they name a card."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import reduce, wraps
from importlib import import_module
from typing import Any

import click

from dispatcher_project.commands.catalog import COMMANDS
from dispatcher_project.commands.client import Client, Json, route
from dispatcher_project.commands.connecting import connected
from dispatcher_project.errors import OperatorError

Function = Callable[..., Any]

#: With -P, a package in the user's repo cannot stand in for one of ours.
DISPATCHER = [sys.executable, "-P", "-m", "dispatcher_project"]


def load(name: str) -> click.Command:
    return getattr(import_module(COMMANDS[name].module), COMMANDS[name].attribute)


def invoke(argv: list[str]) -> int:
    """Runs the command that `argv` starts with, and gives its exit status."""
    settings: Json = {"help_option_names": ["-h", "--help"], "max_content_width": 120}
    try:
        command = load(argv[0])
        with command.make_context(f"dispatcher {argv[0]}", argv[1:], **settings) as context:
            command.invoke(context)
    except click.exceptions.Exit as ending:
        return ending.exit_code
    except click.Abort:
        return 130
    except click.ClickException as error:
        error.show()
        return error.exit_code
    return 0


class Name(click.ParamType):
    """Text that picks something. An unset shell variable must not widen the choice."""

    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not value.strip():
            raise OperatorError(f"{param.opts[0] if param else 'A name'} is empty.")
        return value


NAME = Name()


def _remember(context: click.Context, option: click.Parameter, value: Any) -> None:
    context.meta[option.name or ""] = value


def _shared(*names: str, **settings: Any) -> Function:
    return click.option(*names, expose_value=False, callback=_remember, **settings)


json_option = _shared("--json", is_flag=True, help="Print one JSON value.")
_owner = _shared(
    "--owner", type=NAME, metavar="NAME", help="On the server's machine: act as this owner, not the first."
)
_workspace = _shared(
    "--workspace", type=NAME, metavar="OWNER", envvar="DISPATCHER_WORKSPACE", help="Act as a member of this workspace."
)


def identity() -> tuple[str, str]:
    """The owner and the workspace that the options name."""
    meta = click.get_current_context().meta
    return meta.get("owner") or "", meta.get("workspace") or ""


def connect(*, live: bool = False) -> Client:
    """A client that lasts until the command ends."""
    return click.get_current_context().with_resource(connected(*identity(), live=live))


def command(name: str | None = None, *, under: Any = click, **settings: Any) -> Callable[[Function], click.Command]:
    """Declares a command with the shared options, which go last in its help."""

    def declare(function: Function) -> click.Command:
        made: click.Command = under.command(name or function.__name__, **settings)(function)
        json_option(made)
        _owner(made)
        _workspace(made)
        return made

    return declare


def together(*options: Function) -> Function:
    """Several options as one decorator."""
    return lambda function: reduce(lambda decorated, option: option(decorated), options, function)


def _complete_board(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    with suppress(OperatorError), connected(live=True) as api:
        return [board["slug"] for board in api.each("boards") if board["slug"].startswith(start)]
    return []


def _complete_card(context: click.Context, _: click.Parameter, start: str) -> list[str]:
    with suppress(OperatorError), connected(live=True) as api:
        cards = api.get("cards", board=context.params.get("board"), search=start or None, limit=200)["results"]
        return [ref for card in cards if (ref := ref_of(card)).lower().startswith(start.lower())]
    return []


def board_option(help: str, **settings: Any) -> Function:
    return click.option("--board", type=NAME, metavar="BOARD", help=help, shell_complete=_complete_board, **settings)


cards_argument = click.argument("cards", nargs=-1, type=NAME, metavar="[CARD]...", shell_complete=_complete_card)


def card_argument(function: Function) -> Function:
    board_option("Needed if several boards have the key.")(function)
    return click.argument("card", type=NAME, shell_complete=_complete_card)(function)


def with_card(function: Function) -> Function:
    """Takes CARD and --board, and calls the function with a client and that card."""

    @wraps(function)
    def run(card: str, board: str | None, **options: Any) -> None:
        api = connect(live=options.get("follow", False))
        function(api, find_card(api, card, board), **options)

    return card_argument(run)


def find_card(api: Client, ref: str, board: str | None) -> Json:
    found = api.get("cards", key=ref, board=board)["results"]
    if len(found) > 1:
        boards = ", ".join(sorted(card["board"] for card in found))
        raise OperatorError(f"'{ref}' is a key on several boards ({boards}). Name one with --board, or use the id.")
    card = found[0] if found else api.find(route("cards", ref.lower())) if ref.lower().startswith("tsk-") else None
    if not card or board not in (None, card["board"]):
        raise OperatorError(f"There is no card '{ref}'.")
    return card


def ref_of(card: Json) -> str:
    return card["key"] or card["id"]


def text_or_input(text: str) -> str:
    """The text, or for `-` standard input."""
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig") if text == "-" else text
    except UnicodeDecodeError:
        raise OperatorError("Standard input is not UTF-8 text.") from None
