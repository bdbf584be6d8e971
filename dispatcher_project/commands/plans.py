"""Files in and out: `import_cards`, `export_cards` and `import_scores`."""

from pathlib import Path
from typing import Any

import click
import orjson

from boards import terms
from dispatcher_project.commands.base import board_option, command, connect, together
from dispatcher_project.commands.client import Client, Json, given, route
from dispatcher_project.commands.output import emit, say, some, table, wants_json
from dispatcher_project.commands.uploads import upload

#: How a file is read, for `import_cards` and `run` alike.
import_options = together(
    click.option("--same-plan", is_flag=True, help="The file is the board's plan, however much it was rewritten."),
    click.option("--restore-deleted", is_flag=True, help="Bring back cards that were deleted from the board."),
    click.option(
        "--map",
        multiple=True,
        metavar="WORD=MEANING",
        help="Such as Terminado=done, column:Estado=status or priority:1=urgent. May be repeated.",
    ),
    click.option("--prefix", help="Put before every key, so that a second plan can share the board."),
    click.option("--order", help="By default, plan for Markdown and priority for trackers."),
    click.option("--format", help="Recognised from the content unless given."),
)


@command()
@click.argument("file", type=click.Path())
@board_option("Made if it does not exist.", required=True)
@click.option("--claimable", is_flag=True, help="Let the dispatcher offer these cards to agents.")
@click.option("--dry-run", is_flag=True, help="Show the cards and their order, and store nothing.")
@import_options
def import_cards(file: str, board: str, **options: Any) -> None:
    """Import a plan or a tracker's export as cards. Importing it again updates them.

    FILE may also be a folder of tasks, or - for standard input.
    """
    emit(import_plan(connect(), file, board, **options), _show_import)


def import_plan(api: Client, file: str, board: str, **options: Any) -> Json:
    fields = {name: value for name, value in given(**options, path=_path_in_repo(file)).items() if value}
    return upload(api, route("boards", board, "import"), file, fields)


def _path_in_repo(file: str) -> str | None:
    """Where agents find the plan. A pipe, or a file outside a repo, is nowhere that they could look."""
    path = Path(file).resolve()
    root = next((folder for folder in path.parents if (folder / ".git").exists()), None)
    return None if file == "-" or not root else path.relative_to(root).as_posix()


def _show_import(report: Json) -> None:
    if report["dry_run"]:
        _show_cards(report["cards"])
    say(f"Board {report['board']}: read as {report['format']}, in {report['order']} order.")
    show_counts(report)
    say(report["next_step"])


def show_counts(report: Json, *, err: bool = False) -> None:
    counts = ", ".join(f"{report[name]:,} {name}" for name in ("created", "updated", "unchanged"))
    say(f"Cards: {counts}. Dependencies: {report['dependencies']:,}.", err=err)
    for warning in report["warnings"]:
        say(f"Warning: {warning}", fg="yellow", err=err)


def _show_cards(cards: list[Json]) -> None:
    names = ["key", "action", "status", "priority"]
    if any(card["wave"] is not None for card in cards):
        names.insert(0, "wave")
    rows = ([*("-" if card[name] is None else card[name] for name in names), _title(card)] for card in cards)
    table([*names, "title"], rows)
    say()


def _title(card: Json) -> str:
    title = card["title"] if len(card["title"]) <= 70 else card["title"][:69] + "…"
    refs = list(filter(None, map(terms.ref_of, card["labels"])))
    notes = {"after": some(refs, 5), "for": card["assignee"], "held:": card["hold"]}
    return title + "".join(f"  [{word} {value}]" for word, value in notes.items() if value)


@command()
@board_option("The board to export.", required=True)
@click.option("--format", type=click.Choice(["jsonl", "csv"]), default="jsonl", show_default=True)
def export_cards(board: str, format: str) -> None:
    """Write a board's cards to standard output, in a form that import_cards reads."""
    pieces = connect().stream("GET", route("boards", board, "export"), {"format": "jsonl" if wants_json() else format})
    if wants_json():
        emit([orjson.loads(line) for line in b"".join(pieces).splitlines()])
    else:
        for piece in pieces:
            click.echo(piece, nl=False)


@command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
def import_scores(file: str) -> None:
    """Add or replace scores from a CSV or JSON file with model, role and score."""
    emit(upload(connect(), "scores/import", file, {}))
