from argparse import ArgumentParser
from collections.abc import Iterable

from boards.lifecycle import operator_actions
from boards.models import Card
from core.change import Change
from dispatch_queue.management.choosing import BulkCommand


class Command(BulkCommand):
    help = "Stop cards, and end their runs, until they are resumed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--reason", default="")

    def apply(self, change: Change, chosen: Iterable[Card]) -> int:
        return operator_actions.hold(change, chosen, self.options["reason"])
