"""`dispatcher status`."""

import sys
import time

import click

from boards.terms import CLOSED, WAITING
from dispatcher_project.commands.base import command, connect
from dispatcher_project.commands.client import Json, Unreachable
from dispatcher_project.commands.output import age, emit, heading, moment, money, say, some, table, wants_json

_WATCH_SECONDS = 1


@command()
@click.option("--watch", "-w", is_flag=True, help="Show it anew whenever it changes, until Ctrl-C.")
def status(watch: bool) -> None:
    """Show what is going on, per board and agent, and what needs a person."""
    if watch and wants_json():
        raise click.UsageError("--json prints one value, so it cannot go with --watch.")
    api = connect(live=True)
    emit(shown := api.get("dispatcher/status"), _redraw if watch else _show)
    while watch:
        time.sleep(_WATCH_SECONDS)
        try:
            report = api.get("dispatcher/status")
        except Unreachable as error:
            report = {"trouble": str(error)}
        if report != shown or sys.stdout.isatty():
            _redraw(shown := report)


def _redraw(report: Json) -> None:
    click.clear()
    if "trouble" in report:
        say(f"{report['trouble']} Trying again.", fg="red")
    else:
        _show(report)
    say()


def _show(report: Json) -> None:
    last = f" Last pass: {moment(report['last_pass']['at'])}." if report["last_pass"] else ""
    say(f"Dispatch is {'on' if report['enabled'] else 'off'}.{last}")
    say()
    headings = ["board", "order", "waiting", "ready", "held", "offered", "claimed", "in review", "done"]
    table(headings, map(_board, report["boards"]))
    say()
    table(["agent", "state", "cards", "runs today", "cost today"], map(_agent, report["agents"]))
    show_needs(report["needs_a_person"])


def show_needs(items: list[Json]) -> None:
    if items:
        heading("Needs a person:")
    for item in items:
        say(f"  {item['detail']}", fg="yellow")
        if item.get("cure"):
            say(f"    {item['cure']}")


def unfinished(board: Json) -> int:
    return sum(count for status, count in board["cards"].items() if status not in CLOSED)


def _board(board: Json) -> list[object]:
    cards = board["cards"]
    counts = [board[name] for name in ("ready", "held", "offered", "claimed")]
    return [board["slug"], board["order"], sum(cards[s] for s in WAITING), *counts, cards["in_review"], cards["done"]]


def _agent(agent: Json) -> list[object]:
    cards = [f"{run['key'] or run['card']} ({age(run['since'])})" for run in agent["cards"]]
    return [agent["name"], agent["state"], some(cards), agent["runs_today"], money(agent["cost_today"])]
