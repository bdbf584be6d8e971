from argparse import ArgumentParser
from typing import Any

from agents.commanding import OwnerCommand
from dispatch_queue import configuring
from dispatch_queue.models import Config
from dispatch_queue.scheduler import triggers


class Command(OwnerCommand):
    help = "Run one pass, preview it, or switch dispatch on or off."

    def add_arguments(self, parser: ArgumentParser) -> None:
        mode = parser.add_mutually_exclusive_group()
        mode.add_argument("--enable", action="store_true", help="switch dispatch on, and run a pass")
        mode.add_argument("--disable", action="store_true", help="switch it off: offers are withdrawn, claims stay")
        mode.add_argument("--dry-run", action="store_true", help="show what a pass would do, also while it is off")

    def run(self, **options: Any) -> Any:
        if options["enable"] or options["disable"]:
            with self.change() as change:
                config = configuring.configure(change, enabled=options["enable"])
                offers = triggers.pass_within(change, config)
        else:
            offers = (triggers.preview if options["dry_run"] else triggers.dispatch)(self.owner.pk)
        return {"enabled": Config.of(self.owner.pk).enabled, **triggers.as_assignments(offers)}

    def show(self, report: Any) -> None:
        self.say("Dispatch is on." if report["enabled"] else "Dispatch is off. `dispatch --enable` switches it on.")
        if report["enabled"] or self.options["dry_run"]:
            count = len(report["assignments"])
            self.say(
                f"{'A pass would offer' if self.options['dry_run'] else 'Offered'} {count} card{'s' * (count != 1)}."
            )
        for one in report["assignments"]:
            self.say(f"  {one['card']} on {one['board']}: {one['why']}")
