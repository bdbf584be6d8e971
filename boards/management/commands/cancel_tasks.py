from argparse import ArgumentParser
from typing import Any

from agents.commanding import OwnerCommand
from boards import access
from boards.lifecycle import operator_actions


class Command(OwnerCommand):
    help = "Take away every card that an agent has claimed, is offered or is pinned to, and hold them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent")
        parser.add_argument("--requeue", action="store_true", help="pool the cards, rather than hold them")

    def run(self, **options: Any) -> Any:
        with self.change(long=True) as change:
            agent = access.find_agent(self.owner.pk, options["agent"])
            return {"cancelled": operator_actions.cancel_tasks(change, agent, requeue=options["requeue"])}
