"""`dispatcher work` and `dispatcher connect`. Anything slow to import waits until the arguments are parsed."""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from harness.clients import CLIENTS
from harness.errors import HarnessError
from harness.options import AgentSpec, Options
from harness.process.echo import EchoHandler
from harness.settings import FILE_NAME, Settings, token_variable

WORK_HELP = """\
Wait for cards and run COMMAND on each, with the prompt on its standard input.
In a git repository each card gets a worktree, and its change is checked and
lands on the branch dispatcher/BOARD. Your own checkout is not touched.

A coding client, such as claude or codex, needs no flags. For any other command,
exit 0 completes the card with its output, exit 75 means "out of quota", and any
other exit fails it. The agent's token is read from DISPATCHER_TOKEN.
Without COMMAND, the agents that dispatcher.toml names are run."""


def main(argv: list[str]) -> int:
    given = parser().parse_args(argv)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", handlers=[EchoHandler()])
    logging.getLogger("harness").setLevel(logging.INFO)
    try:
        if given.action == "work":
            from harness.work import work

            options = Options(**{field.name: getattr(given, field.name) for field in fields(Options)})
            return work(options, _agents(given))
        from harness.connect import connect

        return connect(given, _token())
    except HarnessError as error:
        print(f"dispatcher {given.action}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _agents(given: argparse.Namespace) -> list[AgentSpec]:
    flags = {name: getattr(given, name) for name in ("client", "model", "concurrency") if getattr(given, name)}
    if given.command and given.agent:
        raise HarnessError(
            f"--agent names an agent of {FILE_NAME}, which has its command there. Give one or the other."
        )
    if given.command:
        return [AgentSpec(_token(), given.command, **flags)]
    specs = []
    for name, table in chosen_agents(given.agent).items():
        settings = {setting: value for setting, value in table.items() if setting != "token_env"}
        specs.append(AgentSpec(_token(token_variable(name, table), name), **(settings | flags)))
    return specs


def chosen_agents(names: list[str] | None) -> dict[str, dict[str, Any]]:
    """The tables of these agents in the current folder's settings, or else of all."""
    named = Settings.load(Path.cwd()).agents
    if not named:
        raise HarnessError(f"Give a command, as in `dispatcher work -- claude`, or name agents in {FILE_NAME}.")
    if unknown := [name for name in names or () if name not in named]:
        raise HarnessError(f"{FILE_NAME} has no agent called {unknown[0]!r}. It has: {', '.join(named)}.")
    return {name: named[name] for name in names or named}


def _token(variable: str = "DISPATCHER_TOKEN", agent: str | None = None) -> str:
    token = os.environ.get(variable, "").strip()
    if not token and sys.stdin.isatty():
        import getpass

        token = getpass.getpass(f"{agent or 'The agent'}'s token: ").strip()
    if not token:
        raise HarnessError(f"Set {variable} to the token that `dispatcher add_agent {agent or 'NAME'}` printed.")
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise HarnessError(f"{variable} holds a space or another character that no token has. Copy it again.")
    return token


def parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        "--url",
        default=os.environ.get("DISPATCHER_URL") or "http://127.0.0.1:8000",
        help="the server (default: DISPATCHER_URL, else the instance on this machine)",
    )
    top = argparse.ArgumentParser(prog="dispatcher")
    actions = top.add_subparsers(dest="action", required=True)

    work = actions.add_parser(
        "work",
        parents=[shared],
        usage="dispatcher work [options] -- COMMAND...",
        description=WORK_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_work_options(work)

    connect = actions.add_parser(
        "connect",
        parents=[shared],
        description="Give a coding client Dispatcher's MCP tools, as the agent whose token is in DISPATCHER_TOKEN.",
    )
    connect.add_argument("client", choices=CLIENTS)
    connect.add_argument(
        "--token-from-env", action="store_true", help="save no token: the client reads DISPATCHER_TOKEN when it starts"
    )
    connect.add_argument("--replace", action="store_true", help="do not ask before replacing another agent's entry")
    connect.add_argument("--json", action="store_true", help="print the outcome as JSON")
    return top


def _add_work_options(work: argparse.ArgumentParser) -> None:
    option, seconds = work.add_argument, _up_to(7 * 86400)
    option("command", nargs="*", metavar="COMMAND", help="a program and its arguments; no shell is involved")
    option(
        "--dir",
        action="append",
        default=[],
        metavar="[BOARD=]PATH",
        help="where to run that board's cards, or without BOARD= all others; repeatable (default: here)",
    )
    option("--agent", action="append", metavar="NAME", help=f"run only this agent of {FILE_NAME}; repeatable")
    option("--client", metavar="NAME", help="which coding client COMMAND is, or none (default: by its name)")
    option("--once", action="store_true", help="wait for one card, work it, and exit")
    option("--idle-exit", type=seconds, metavar="SECONDS", help="exit after this long without a card")
    option("--concurrency", type=_up_to(256), metavar="N", help="cards at a time (default: 1)")
    for name, default, meaning in (
        ("--timeout", Options.timeout, "stop the command and fail the card after this long"),
        ("--silence", Options.silence, "stop a coding client that does nothing for this long"),
        ("--lease", Options.lease, "how long a card stays claimed if this process dies"),
        ("--quota-pause", Options.quota_pause, "how long to pause when out of quota, unless the client says"),
    ):
        option(name, type=seconds, default=default, metavar="SECONDS", help=f"{meaning} (default: {default})")
    option("--quota-text", metavar="TEXT", help="a failure whose last lines hold TEXT also means out of quota")
    option("--model", help="record this as the agent's current model")
    option("--pass-token", action="store_true", help="leave DISPATCHER_TOKEN in the command's environment")
    option("--verbose", action="store_true", help="show the command's output as it comes")
    option("--no-log", action="store_true", help="do not send the command's output to the server as it comes")

    git = work.add_argument_group("in a git repository", f"{FILE_NAME} in the folder can give these too.")
    checking, option = git.add_mutually_exclusive_group().add_argument, git.add_argument
    checking("--check", metavar="CMD", help="a shell command that each change must pass (default: the project's tests)")
    checking("--no-check", dest="check", action="store_const", const="", help="land changes without a check")
    limit = f"how long the check, setup or a commit hook may take (default: {Settings.check_timeout})"
    option("--check-timeout", type=seconds, metavar="SECONDS", help=limit)
    option("--setup", metavar="CMD", help="a shell command that prepares a worktree, such as 'npm ci'")
    option("--branch", metavar="NAME", help="where changes land (default: dispatcher/BOARD)")
    option("--remote", metavar="NAME", help="fetch and push the branch there, to share it between machines")
    option("--plan", metavar="PATH", help="a Markdown plan or Backlog.md folder, in which landings mark tasks as done")
    work.add_argument("--in-place", action="store_true", help="run in the folder itself, and commit nothing")


def _up_to(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and 1 <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"expected a whole number from 1 to {most}, not {text!r}")
        return int(text)

    return parse
