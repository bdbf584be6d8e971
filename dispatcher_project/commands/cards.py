"""The day's work on cards: add, list, ask why, comment, review and answer."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import click

from boards.terms import BLOCKED_ON
from dispatcher_project.commands.base import (
    NAME,
    board_option,
    card_argument,
    command,
    connect,
    find_card,
    ref_of,
    text_or_input,
    with_card,
)
from dispatcher_project.commands.bulk import filter_options
from dispatcher_project.commands.client import Client, Json, given, route
from dispatcher_project.commands.output import emit, say, table, wants_json

_SCREENFUL = 100


@command()
@click.argument("title")
@board_option("The board to put it on.", required=True)
@click.option("--body", "-b", default="", help="What to do, in Markdown, or - for standard input.")
@click.option("--key", help="Your own name for it, unique on the board.")
@click.option("--priority", "-p", help="A number, or urgent, high, medium, low or none.")
@click.option("--label", "-l", multiple=True, help="May be repeated.")
@click.option("--after", multiple=True, metavar="CARD", help="It waits for this card. May be repeated.")
@click.option("--assignee", metavar="AGENT", help="Only this agent may take it.")
@click.option("--draft", is_flag=True, help="Leave out the label `claimable`, so that no agent is offered it.")
def add(board: str, body: str, label: tuple[str, ...], after: tuple[str, ...], draft: bool, **fields: Any) -> None:
    """Add a card that agents may take."""
    api = connect()
    for ref in after:
        # The server lets a ref that names nothing pass, so a slip would start the card too early.
        other_board, _, key = ref.rpartition("#")
        find_card(api, key if other_board else ref, other_board or board)
    labels = ["claimable"] * (not draft) + [*label, *(BLOCKED_ON + ref for ref in after)]
    card = api.post("cards", board=board, body=text_or_input(body), labels=labels, **given(**fields))
    emit(card, f"Added {ref_of(card)} to {card['board']}: {card['title']}")


@command("list")
@filter_options
@click.option("--ready", is_flag=True, help="Those that could start now, in the order of dispatch.")
@click.option("--parent", type=NAME, metavar="CARD", help="The subtasks of this card.")
@click.option("--limit", "-n", type=click.IntRange(1), metavar="N", help="At most this many. A terminal gets 100.")
def list_cards(ready: bool, parent: str | None, limit: int | None, **filters: Any) -> None:
    """List cards, oldest first, with subtasks under their parent."""
    api = connect()
    filters["parent"] = parent and find_card(api, parent, filters["board"])["id"]
    most = limit or (_SCREENFUL if sys.stdout.isatty() and not wants_json() else None)
    rows = api.each("cards", most + 1 if most else sys.maxsize, ready=ready or None, **filters)
    cards = list(islice(rows, most))
    emit(cards, show_list)
    if not limit and next(rows, None):
        say(f"These are the first {most}. Give a filter, or --limit N.", err=True)


def show_list(cards: list[Json], indent: str = "") -> None:
    if not cards:
        say("No card matches.", err=True)
        return
    rows = (
        ["  " * depth + ref_of(card), card["board"], state_of(card), card["priority"], agent_of(card), card["title"]]
        for depth, card in _nested(cards)
    )
    table(["card", "board", "status", "priority", "agent", "title"], rows, indent)


def _nested(cards: list[Json]) -> Iterator[tuple[int, Json]]:
    """Each card with its depth. A subtask follows its parent if that is listed too."""
    listed = {card["id"] for card in cards}
    under = defaultdict[str | None, list[Json]](list)
    for card in cards:
        under[card["parent"] if card["parent"] in listed else None].append(card)

    def walk(parent: str | None, depth: int) -> Iterator[tuple[int, Json]]:
        for card in under.get(parent, ()):
            yield depth, card
            yield from walk(card["id"], depth + 1)

    return walk(None, 0)


def state_of(card: Json) -> str:
    return card["status"] if not card["hold"] else "question" if card["hold"] == "question" else "held"


def agent_of(card: Json) -> str | None:
    return card["claimed_by"] or card["assignee"]


@command()
@with_card
def why(api: Client, card: Json) -> None:
    """Say why a card waits."""
    emit(api.get(route("cards", card["id"], "why")), _show_reasons)


def _show_reasons(report: Json) -> None:
    for reason in report["reasons"]:
        say(f"{reason['code']}: {reason['detail']}")
    if not report["reasons"]:
        say("Nothing holds it back: it is ready.")


@command()
@with_card
@click.argument("text")
def comment(api: Client, card: Json, text: str) -> None:
    """Comment on a card. An agent that is working on it is told. TEXT may be - for standard input."""
    emit(api.post(route("cards", card["id"], "comments"), body=text_or_input(text)), f"Commented on {ref_of(card)}.")


@command()
@with_card
def approve(api: Client, card: Json) -> None:
    """Accept a card that is in review."""
    emit(api.post(route("cards", card["id"], "approve")), f"Approved {ref_of(card)}.")


@command()
@with_card
@click.argument("text")
def reject(api: Client, card: Json, text: str) -> None:
    """Send a card in review back. TEXT says what to change, or is - for standard input."""
    emit(api.post(route("cards", card["id"], "reject"), comment=text_or_input(text)), f"Sent {ref_of(card)} back.")


@command()
@card_argument
@click.argument("text")
def answer(card: str, board: str | None, text: str) -> None:
    """Answer the question that an agent asked about a card. TEXT may be - for standard input.

    In place of CARD, the id of a question on the bus answers that for the project which was asked.
    """
    api = connect()
    on_bus = card.startswith("qst-") and api.find(route("questions", card))
    path = route("questions", card) if on_bus else route("cards", find_card(api, card, board)["id"])
    answered = api.post(f"{path}/answer", answer=text_or_input(text))
    emit(answered, f"Answered {card if on_bus else ref_of(answered)}.")
