"""The steps of `dispatcher run`, in order."""

import asyncio
import os
import shlex
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from dispatcher_project.commands.base import board_option, command, identity
from dispatcher_project.commands.client import Client, Json, Unreachable, given, route
from dispatcher_project.commands.output import emit, paragraph, say, some
from dispatcher_project.commands.plans import import_options, import_plan, show_counts
from dispatcher_project.commands.report import show_report
from dispatcher_project.commands.run import ending
from dispatcher_project.commands.run.agents import Agent, Harnesses, check_clients, enrol, read_agents, working
from dispatcher_project.commands.run.board import choose_board, only_run_of, switch_on
from dispatcher_project.commands.run.display import Display
from dispatcher_project.commands.run.instance import serving
from dispatcher_project.commands.run.plan_files import uncommitted_plan_files
from dispatcher_project.errors import OperatorError
from harness.project import Project
from harness.repo.repository import Repository
from harness.settings import Settings

_POLL_SECONDS = 0.3
# Between a card's end and the offer of its review or its successor, the board looks stuck for a moment.
_SETTLE_SECONDS = 1.5
_CHECK_LINES = 30
_HARNESS_OPTIONS = ("check", "setup", "branch", "remote", "client", "timeout")


@command(short_help="Work through a plan.", options_metavar="--agents CLIENT:N,... [OPTIONS]")
@click.argument("file", type=click.Path(exists=True))
@click.argument("program", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--agents", metavar="WHO", help="Such as claude:2,codex:1. With a COMMAND, how many run it.")
@board_option("By default it is named after the repo and the plan.")
@click.option(
    "--check", metavar="CMD", help="Must pass before a card lands. By default from dispatcher.toml, or found."
)
@click.option("--no-check", is_flag=True, help="Land cards unchecked.")
@click.option("--setup", metavar="CMD", help="Prepares a worktree, such as `npm ci`.")
@click.option("--branch", metavar="NAME", help="Where cards land, by default dispatcher/BOARD.")
@click.option("--remote", metavar="NAME", help="Fetch and push that branch there.")
@click.option("--client", metavar="NAME", help="The coding client that COMMAND wraps.")
@click.option("--review", is_flag=True, help="Have each card reviewed by an agent that did not work on it.")
@click.option("--budget", type=click.FloatRange(0), metavar="COST", help="The most that each agent may spend in a day.")
@click.option("--timeout", type=click.IntRange(1), metavar="SECONDS", help="Fail a card that takes longer.")
@import_options
def run(file: str, program: tuple[str, ...], agents: str | None, board: str | None, **options: Any) -> None:
    """Work through the plan in FILE, from the current folder, and leave the result on a branch.

    Exits with 0 when the plan is finished and the check passes, and with 1 when only a person can move it on.
    Ctrl-C loses nothing: run it again to go on.
    """
    team, plan = read_agents(agents, program), Path(file).resolve()
    review, budget, unchecked = (options.pop(name) for name in ("review", "budget", "no_check"))
    for_harness = given(**{name: options.pop(name) for name in _HARNESS_OPTIONS})
    if unchecked and "check" in for_harness:
        raise click.UsageError("Give either --check or --no-check.")
    if review and len(team) < 2:
        raise click.UsageError("--review needs at least two agents, as none reviews its own work.")
    asyncio.run(check_clients(team, for_harness.get("client")))
    repo = Repository.find(Path.cwd())
    overrides = {name: for_harness.get(name) for name in ("check", "setup", "branch", "remote")}
    settings = Settings.load(Path.cwd(), **overrides | ({"check": ""} if unchecked else {}))
    arguments = [*(f"--{name}={value}" for name, value in for_harness.items()), *["--no-check"] * unchecked]
    if repo and plan.is_file() and plan.is_relative_to(repo.top):
        settings = replace(settings, plan=str(plan))
        arguments.append(f"--plan={plan}")

    with _stopping_as_on_ctrl_c(), serving(*identity()) as api, ExitStack() as stack:
        board = choose_board(api, plan, repo, board, shared=bool(settings.remote))
        stack.enter_context(only_run_of(api, board, " ".join(identity())))
        if project := Project.open(Path.cwd(), board, settings):
            _check_first(api, project, board)
        else:
            say(
                "This is not a git repository with a commit, so cards work in the folder itself.", fg="yellow", err=True
            )
        imported = import_plan(api, file, board, claimable=True, **options)
        say(f"Board {board}: read {file} as {imported['format']}, in {imported['order']} order.", err=True)
        show_counts(imported, err=True)
        brought = _bring_plan(project, plan, imported["format"]) if project else []
        tokens = {one.name(board): enrol(api, one.name(board), board, given(max_cost_per_day=budget)) for one in team}
        if review:
            api.patch(route("boards", board), review=True, reviewers=list(tokens))
        switch_on(api, board, tokens)
        stopped = _work(api, board, team, tokens, arguments)
        status = _conclude(api, board, project, brought, stopped)
    click.get_current_context().exit(status)


@contextmanager
def _stopping_as_on_ctrl_c() -> Iterator[None]:
    """Only the first signal interrupts, so that an impatient second cannot cut the saving of work short."""

    def interrupt(*_: object) -> None:
        for number in before:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    # `nohup` asks for SIGHUP to be ignored.
    hangups = [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)
    before = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM, *hangups)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _check_first(api: Client, project: Project, board: str) -> None:
    say(f"Checking {project.branch.name} before any agent starts.", err=True)
    verdict = asyncio.run(project.check_tip())
    if verdict is None:
        say("There is no check, so cards land unchecked. Give one with --check.", fg="yellow", err=True)
    elif verdict.passed:
        say(f"`{verdict.command}` passes.", err=True)
    elif _left_failing(api, board):
        say(f"`{verdict.command}` fails, as earlier cards left it. Later ones may mend it.", fg="yellow", err=True)
    else:
        paragraph("\n".join(verdict.output.splitlines()[-_CHECK_LINES:]), err=True)
        raise OperatorError(
            f"`{verdict.command}` fails before any card has started, so it could not judge their work. It ran on the "
            "committed files alone: commit a fix, install what it needs with --setup, or give another --check."
        )


def _left_failing(api: Client, board: str) -> bool:
    tip = api.find(route("boards", board, "branch"))
    return bool(tip and tip["check"] and not tip["check"]["passed"])


def _bring_plan(project: Project, plan: Path, format: str) -> list[str]:
    paths = uncommitted_plan_files(project.repo, plan, format)
    if paths and project.add_files([project.repo.top / path for path in paths], "Add the plan"):
        say(f"Committed {some(paths, 5)} to {project.branch.name}.", err=True)
    return paths


def _work(api: Client, board: str, team: list[Agent], tokens: dict[str, str], arguments: list[str]) -> bool:
    """Runs the agents until the board is finished or stuck. Gives whether it was interrupted instead."""
    lines = {
        one.name(board): (tokens[one.name(board)], [f"--url={api.url}", *arguments, "--", *one.argv]) for one in team
    }
    display = Display({one.name(board): one.suffix for one in team})
    with working(lines, display.line) as harnesses, display:
        try:
            _follow(api, board, harnesses, display)
        except KeyboardInterrupt:
            display.note("Stopping. The agents save their work first.")
            return True
    return False


def _follow(api: Client, slug: str, harnesses: Harnesses, display: Display) -> None:
    moved_at = looked_at = time.monotonic()
    while alive := [name for name, harness in harnesses.items() if harness.poll() is None]:
        time.sleep(_POLL_SECONDS)
        try:
            status = api.get("dispatcher/status")
            board = next((one for one in status["boards"] if one["slug"] == slug), None)
            if board is None:
                raise OperatorError(f"The board '{slug}' was deleted.")
            display.update(status, board)
            if not ending.unfinished(board):
                return
            if board["claimed"]:
                moved_at = time.monotonic()
            elif time.monotonic() > looked_at + _SETTLE_SECONDS / 2:
                looked_at = time.monotonic()
                if ending.can_move(api, status, board, alive):
                    moved_at = looked_at
                elif looked_at > moved_at + _SETTLE_SECONDS:
                    return
        except Unreachable as error:
            display.note(f"{error} Trying again.")
            moved_at = time.monotonic()
    display.note("Every agent has stopped.")


def _conclude(api: Client, board: str, project: Project | None, brought: list[str], stopped: bool) -> int:
    report: Json = api.get(route("boards", board, "report"))
    counts, check = report["counts"], (report["branch"] or {}).get("check")
    finished = counts["done"] + counts["cancelled"] == counts["total"] and (not check or check["passed"])
    take = _take_command(project, brought) if project else None

    def show(_: Json) -> None:
        say()
        show_report(report, take)
        if not finished:
            say()
            say(f"The plan is not finished. {'Run' if stopped else 'Once that is put right, run'} this again to go on.")

    emit(report | {"finished": finished, "take": take}, show)
    return 0 if finished else 130 if stopped else 1


def _take_command(project: Project, brought: list[str]) -> str:
    merge = shlex.join(["git", "merge", project.branch.name])
    # Git will not merge over the checkout's own copy of the plan, even where the branch has it all.
    paths = [os.path.relpath(project.repo.top / path) for path in brought]
    return f"{shlex.join(['git', 'stash', '--include-untracked', '--', *paths])} && {merge}" if paths else merge
