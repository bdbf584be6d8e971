"""Verbs on the cards that are named, or that match some filters."""

from typing import Any

import click

from dispatcher_project.commands.base import NAME, board_option, cards_argument, command, connect, together
from dispatcher_project.commands.client import given
from dispatcher_project.commands.jobs import call_and_wait
from dispatcher_project.commands.output import emit
from dispatcher_project.errors import OperatorError

filter_options = together(
    click.option("--search", type=NAME, metavar="TEXT", help="With this in the key, title or body."),
    click.option("--hold", type=NAME, multiple=True, metavar="HOLD", help="With any of these holds."),
    click.option("--assignee", type=NAME, metavar="AGENT", help="Assigned to this agent; @any for none."),
    click.option("--label", type=NAME, multiple=True, metavar="LABEL", help="With all of these labels."),
    click.option("--status", type=NAME, multiple=True, metavar="STATUS", help="With any of these statuses."),
    board_option("On this board."),
)


def _apply(verb: str, filters: dict[str, Any], **fields: Any) -> None:
    cards = filters.pop("cards")
    if not cards and not given(**filters):
        raise OperatorError(f"Name some cards, or give a filter: {', '.join(f'--{name}' for name in sorted(filters))}.")
    emit(call_and_wait(connect(), "POST", f"cards/{verb}", given(cards=cards, filter=given(**filters), **fields)))


@command()
@cards_argument
@filter_options
@click.option("--reason", help="Shown on the cards.")
def hold(reason: str | None, **filters: Any) -> None:
    """Stop cards, and end their runs, until they are resumed."""
    _apply("hold", filters, reason=reason)


@command()
@cards_argument
@filter_options
def resume(**filters: Any) -> None:
    """Lift the holds of cards."""
    _apply("resume", filters)


@command()
@cards_argument
@filter_options
def rerun(**filters: Any) -> None:
    """Start cards afresh, whatever their state."""
    _apply("rerun", filters)


@command()
@cards_argument
@filter_options
@click.option("--add-label", multiple=True, metavar="LABEL", help="May be repeated.")
@click.option("--remove-label", multiple=True, metavar="LABEL", help="May be repeated.")
@click.option("--set-status", metavar="STATUS", help="Such as todo, done or cancelled.")
@click.option("--set-priority", metavar="PRIORITY", help="A number, or urgent, high, medium, low or none.")
@click.option("--set-assignee", metavar="AGENT", help="@any pools the cards.")
def edit_cards(add_label: tuple[str, ...], remove_label: tuple[str, ...], **options: Any) -> None:
    """Edit cards alike."""
    wanted = given(**{name: options.pop(f"set_{name}") for name in ("status", "priority", "assignee")})
    _apply("edit", options, set=wanted, add_labels=add_label, remove_labels=remove_label)


@command()
@cards_argument
@filter_options
@click.confirmation_option(prompt="Delete these cards, with their runs and comments?", help="Do not ask.")
def delete_cards(**filters: Any) -> None:
    """Delete cards for good."""
    _apply("delete", filters)
