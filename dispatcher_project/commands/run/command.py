"""The steps of `dispatcher run`, in order."""

import asyncio
import os
import shlex
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from boards.terms import WAITING
from dispatcher_project.commands.base import board_option, command, identity, ref_of
from dispatcher_project.commands.client import Client, Json, given, route
from dispatcher_project.commands.output import emit, heading, paragraph, say, some
from dispatcher_project.commands.plans import import_options, import_plan, show_counts
from dispatcher_project.commands.report import show_report
from dispatcher_project.commands.run import checking
from dispatcher_project.commands.run.agents import Agent, check_clients, enrol, read_agents, working
from dispatcher_project.commands.run.board import choose_board, mark_as_ours, only_run_of, switch_on
from dispatcher_project.commands.run.display import Display
from dispatcher_project.commands.run.following import follow
from dispatcher_project.commands.run.instance import serving
from dispatcher_project.commands.run.plan_files import uncommitted_plan_files
from harness.project import Project
from harness.repo.gitlinks import links
from harness.repo.repository import Repository
from harness.settings import Settings
from harness.shell import Verdict

_LEFT_SHOWN = 10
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
@click.option("--split", is_flag=True, help="Let agents split a large card into subtasks.")
@click.option("--budget", type=click.FloatRange(0), metavar="COST", help="The most that each agent may spend in a day.")
@click.option("--timeout", type=click.IntRange(1), metavar="SECONDS", help="Fail a card that takes longer.")
@import_options
def run(file: str, program: tuple[str, ...], agents: str | None, board: str | None, **options: Any) -> None:
    """Work through the plan in FILE, from the current folder, and leave the result on a branch.

    Exits with 0 when the plan is finished and the check passes, and with 1 when only a person can move it on.
    Ctrl-C loses nothing: run it again to go on.
    """
    team, plan = read_agents(agents, program), Path(file).resolve()
    review, split, budget, unchecked = (options.pop(name) for name in ("review", "split", "budget", "no_check"))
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
    if repo and plan.is_relative_to(repo.top):
        settings = replace(settings, plan=str(plan))
        arguments.append(f"--plan={plan}")

    # Connecting may drop a DATABASE_URL that is the project's own, and its check may need that.
    environment = dict(os.environ)
    with _stopping_as_on_ctrl_c(), serving(*identity()) as api, ExitStack() as stack:
        os.environ.update(environment)
        api.require_owner("run")
        board = choose_board(api, plan, repo, board, shared=bool(settings.remote))
        stack.enter_context(only_run_of(api, board, identity()[0]))
        project = Project.open(Path.cwd(), board, settings)
        verdict = checking.check_first(api, board, project, settings)
        imported = import_plan(api, file, board, claimable=True, **options)
        say(f"Board {board}: read {file} as {imported['format']}, in {imported['order']} order.", err=True)
        show_counts(imported, err=True)
        brought = uncommitted_plan_files(project.repo, plan, imported["format"]) if project else []
        if project and brought:
            verdict = _bring_plan(project, brought) or verdict
        checking.record(api, board, project, verdict)
        mark_as_ours(api, board, repo)
        tokens = {one.name(board): enrol(api, one.name(board), board, given(max_cost_per_day=budget)) for one in team}
        if review:
            api.patch(route("boards", board), review=True, reviewers=list(tokens))
        if split:
            api.patch(route("boards", board), agent_cards_claimable=True)
        switch_on(api, board, tokens)
        stopped = _work(api, board, team, tokens, arguments)
        if not (project or stopped):
            checking.record(api, board, None, checking.check_in_place(settings))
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


def _bring_plan(project: Project, paths: list[str]) -> Verdict | None:
    if landed := asyncio.run(project.add_files([project.repo.top / path for path in paths], "Add the plan")):
        say(f"Committed {some(paths, 5)} to {project.branch.name}.", err=True)
    return landed.verdict if landed else None


def _work(api: Client, board: str, team: list[Agent], tokens: dict[str, str], arguments: list[str]) -> bool:
    """Runs the agents until the board is finished or stuck. Gives whether it was interrupted instead."""
    lines = {
        one.name(board): (tokens[one.name(board)], [f"--url={api.url}", *arguments, "--", *one.argv]) for one in team
    }
    display = Display({one.name(board): one.suffix for one in team})
    with working(lines, display.line) as harnesses, display:
        try:
            follow(api, board, harnesses, display)
        except KeyboardInterrupt:
            display.note("Stopping. The agents save their work first.")
            return True
    return False


def _conclude(api: Client, board: str, project: Project | None, brought: list[str], stopped: bool) -> int:
    report: Json = api.get(route("boards", board, "report"))
    counts, check = report["counts"], (report["branch"] or {}).get("check")
    finished = counts["done"] + counts["cancelled"] == counts["total"] and (not check or check["passed"])
    take = _take_command(project, brought) if project else None

    def show(_: Json) -> None:
        say()
        show_report(report, take)
        if check and not check["passed"] and not project:
            say(f"`{check['command']}` fails.", fg="red")
        if not (finished or stopped or report["needs_a_person"]):
            _show_what_is_left(api, board)
        if not finished:
            say()
            say(f"The plan is not finished. {'Run' if stopped else 'Once that is put right, run'} this again to go on.")

    emit(report | {"finished": finished, "take": take}, show)
    return 0 if finished else 130 if stopped else 1


def _show_what_is_left(api: Client, board: str) -> None:
    """A card that a person has set aside is no news to "needs a person", but it keeps the plan from its end."""
    statuses = (*WAITING, "blocked", "in_progress", "in_review")
    if cards := api.get("cards", board=board, status=statuses, limit=_LEFT_SHOWN)["results"]:
        heading("Left")
    for card in cards:
        reasons = api.get(route("cards", card["id"], "why"))["reasons"]
        say(f"  {ref_of(card)}  {card['title']}")
        paragraph(reasons[0]["detail"] if reasons else "No agent took it.", "    ")


def _take_command(project: Project, brought: list[str]) -> str:
    merge = shlex.join(["git", "merge", project.branch.name])
    if links(project.repo, project.branch.ref) != links(project.repo, "HEAD"):
        merge += " && git submodule update --recursive"
    # Git will not merge over the checkout's own copy of the plan, even where the branch has it all.
    paths = [os.path.relpath(project.repo.top / path) for path in brought]
    return f"{shlex.join(['git', 'stash', '--include-untracked', '--', *paths])} && {merge}" if paths else merge
