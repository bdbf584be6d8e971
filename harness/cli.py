"""`dispatcher work` and `dispatcher connect`. Anything slow to import waits until the arguments are parsed."""

import argparse
import logging
import os
import sys
from collections.abc import Callable

from harness.clients import CLIENTS
from harness.errors import HarnessError

OUT_OF_QUOTA = 75  # EX_TEMPFAIL in sysexits.h

WORK_HELP = f"""\
Wait for cards and run COMMAND on each, with the prompt on its standard input.
Exit 0 completes the card with the command's output. Exit {OUT_OF_QUOTA} means "out of
quota": the card is released and the agent pauses. Any other exit fails it.
The agent's token is read from DISPATCHER_TOKEN."""


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("harness").setLevel(logging.INFO)
    try:
        if options.action == "work":
            from harness.work import work

            return work(options, _token())
        from harness.connect import connect

        return connect(options, _token())
    except HarnessError as error:
        print(f"dispatcher {options.action}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _token() -> str:
    token = os.environ.get("DISPATCHER_TOKEN", "").strip()
    if not token and sys.stdin.isatty():
        import getpass

        token = getpass.getpass("The agent's token: ").strip()
    if not token:
        raise HarnessError("Set DISPATCHER_TOKEN to the token that `dispatcher add_agent NAME` printed.")
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise HarnessError("DISPATCHER_TOKEN holds a space or another character that no token has. Copy it again.")
    return token


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        "--url",
        default=os.environ.get("DISPATCHER_URL") or "http://127.0.0.1:8000",
        help="the server (default: DISPATCHER_URL, else the instance on this machine)",
    )
    parser = argparse.ArgumentParser(prog="dispatcher")
    actions = parser.add_subparsers(dest="action", required=True)

    work = actions.add_parser(
        "work",
        parents=[shared],
        usage="dispatcher work [options] -- COMMAND...",
        description=WORK_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    option = work.add_argument
    option("command", nargs="+", metavar="COMMAND", help="a program and its arguments; no shell is involved")
    option(
        "--dir",
        action="append",
        default=[],
        metavar="[BOARD=]PATH",
        help="where to run that board's cards, or without BOARD= all others; repeatable (default: here)",
    )
    option("--once", action="store_true", help="wait for one card, work it, and exit")
    option("--idle-exit", type=_up_to(7 * 86400), metavar="SECONDS", help="exit after this long without a card")
    option("--concurrency", type=_up_to(256), default=1, metavar="N", help="cards at a time (default: 1)")
    for name, default, meaning in (
        ("--timeout", 14400, "stop the command and fail the card after this long"),
        ("--lease", 60, "how long a card stays claimed if this process dies"),
        ("--quota-pause", 900, "how long to pause when out of quota"),
    ):
        option(name, type=_up_to(7 * 86400), default=default, metavar="SECONDS", help=f"{meaning} (default: {default})")
    option("--quota-text", metavar="TEXT", help="a failure whose last lines hold TEXT also means out of quota")
    option("--model", help="record this as the agent's current model")
    option("--pass-token", action="store_true", help="leave DISPATCHER_TOKEN in the command's environment")
    option("--verbose", action="store_true", help="show the command's output as it comes")

    connect = actions.add_parser(
        "connect",
        parents=[shared],
        description="Give a coding client Dispatcher's MCP tools, as the agent whose token is in DISPATCHER_TOKEN.",
    )
    connect.add_argument("client", choices=CLIENTS)
    connect.add_argument(
        "--token-from-env", action="store_true", help="save no token: the client reads DISPATCHER_TOKEN when it starts"
    )
    connect.add_argument("--json", action="store_true", help="print the outcome as JSON")
    return parser


def _up_to(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and 1 <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"expected a whole number from 1 to {most}, not {text!r}")
        return int(text)

    return parse
