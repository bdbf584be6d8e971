from argparse import ArgumentParser
from typing import Any

from agents.commanding import OwnerCommand
from dispatch_queue import filters
from dispatch_queue.scheduler import explain


class Command(OwnerCommand):
    help = "Say why a card waits."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("card", help="an id or a key")
        parser.add_argument("--board", default="", help="needed if several boards have the key")

    def run(self, **options: Any) -> Any:
        return explain.why(filters.named(self.caller, [options["card"]], options["board"]).get())

    def show(self, report: Any) -> None:
        for reason in report["reasons"]:
            self.say(f"{reason['code']}: {reason['detail']}")
        if not report["reasons"]:
            self.say("Nothing holds it back: it is ready.")
