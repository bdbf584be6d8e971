"""`dispatcher schedule`: cards that are made at set times."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import click

from dispatcher_project.commands.base import board_option, command, connect, text_or_input, together
from dispatcher_project.commands.client import Json, given, route
from dispatcher_project.commands.output import emit, say, table

_id = click.argument("id", type=int)


@click.group()
def schedule() -> None:
    """Make a card at each time of a cron expression."""


_template_options = together(
    click.option("--label", "-l", "labels", multiple=True, help="May be repeated."),
    click.option("--priority", "-p", help="A number, or urgent, high, medium, low or none."),
    click.option("--body", "-b", help="What to do, in Markdown, or - for standard input."),
    click.option("--timezone", metavar="ZONE", help="Such as Europe/Berlin. A new schedule has UTC."),
)


def _fields(options: Json) -> Json:
    return given(**options | {"body": options["body"] and text_or_input(options["body"])})


@command(under=schedule)
@click.argument("title")
@board_option("The board that gets the cards.", required=True)
@click.option("--cron", required=True, help="Five fields, such as '0 3 * * mon-fri', or @daily.")
@_template_options
def add(**options: Any) -> None:
    """Add a schedule, and show its next three times."""
    emit(connect().post("schedules", **_fields(options)), _show)


@command("list", under=schedule)
@board_option("Only this board's.")
def list_schedules(board: str | None) -> None:
    """List schedules."""
    emit(list(connect().each("schedules", board=board)), _show_list)


@command(under=schedule)
@_id
def show(id: int) -> None:
    """Show a schedule, its next three times and its last card."""
    emit(connect().get(route("schedules", id)), _show)


@command(under=schedule)
@_id
@click.option("--title", help="The cards' title.")
@click.option("--cron", help="When to make a card.")
@_template_options
@click.option("--on/--off", "enabled", default=None, help="Times that pass while it is off make no card.")
def edit(id: int, **options: Any) -> None:
    """Change a schedule, or switch it on or off."""
    emit(connect().patch(route("schedules", id), **_fields(options)), _show)


@command(under=schedule)
@_id
def remove(id: int) -> None:
    """Delete a schedule. The cards that it made stay."""
    connect().delete(route("schedules", id))
    emit({"removed": id}, f"Removed schedule {id}.")


def _show(one: Json) -> None:
    say(f"Schedule {one['id']} on {one['board']}: {one['title']}", bold=True)
    say(f"{one['description']} ({one['cron']}, {one['timezone']})")
    say(f"Next: {'; '.join(_times(one))}" if one["enabled"] else "It is off.")
    if one["last_card"]:
        say(f"Last card: {one['last_card']}")
    if one["note"]:
        say(one["note"], fg="yellow")


def _show_list(found: list[Json]) -> None:
    rows = ([one["id"], one["board"], one["cron"], next(iter(_times(one)), "off"), one["title"]] for one in found)
    table(["id", "board", "cron", "next", "title"], rows)
    for one in found:
        if one["note"]:
            say(f"{one['id']}: {one['note']}", fg="yellow")


def _times(one: Json) -> list[str]:
    zone = ZoneInfo(one["timezone"])
    return [f"{datetime.fromisoformat(time).astimezone(zone):%a %Y-%m-%d %H:%M %Z}" for time in one["next_times"]]
