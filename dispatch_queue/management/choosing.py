from argparse import ArgumentParser
from collections.abc import Iterable
from typing import Any

from agents.commanding import OwnerCommand
from boards.lifecycle import cards
from boards.models import Card, Hold, Status
from core.change import Change
from core.errors import Invalid
from dispatch_queue import filters

_FILTERS = ("board", "status", "label", "assignee", "hold", "search")


class BulkCommand(OwnerCommand):
    """Applies one verb to the cards that are named, or that match the filters."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("cards", nargs="*", metavar="CARD", help="an id or a key")
        parser.add_argument("--board")
        parser.add_argument("--status", action="append", choices=Status.values, metavar="STATUS")
        parser.add_argument("--label", action="append")
        parser.add_argument("--assignee", metavar="AGENT")
        parser.add_argument("--hold", action="append", choices=Hold.values)
        parser.add_argument("--search", metavar="TEXT")

    def apply(self, change: Change, chosen: Iterable[Card]) -> int:
        raise NotImplementedError

    def run(self, **options: Any) -> Any:
        wanted = {name: options[name] for name in _FILTERS if options[name] is not None}
        if empty := [name for name, value in wanted.items() if value == ""]:
            # An unset shell variable must not widen the choice.
            raise Invalid(f"--{empty[0]} is empty.")
        if not wanted and not options["cards"]:
            raise Invalid(f"Name some cards, or give a filter: {', '.join(f'--{name}' for name in _FILTERS)}.")
        with self.change(long=True) as change:
            return {"changed": self.apply(change, cards.each(filters.chosen(self.caller, options["cards"], **wanted)))}
