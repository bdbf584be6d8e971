from argparse import ArgumentParser
from typing import Any

from agents.commanding import OwnerCommand
from boards.lifecycle import agents, boards
from boards.models import Scope


class Command(OwnerCommand):
    help = "Make an agent, any missing board and the grants, and print its token, which is not shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--board", action="append", default=[], help="a board to work on; may be repeated")
        parser.add_argument("--manage", action="store_true", help="may also create and edit cards there")
        parser.add_argument("--model", default="", help="the model that it runs")
        parser.add_argument("--max-concurrent", type=int, metavar="N", help="cards that it may have at once")

    def run(self, **options: Any) -> Any:
        with self.change() as change:
            agent, token = agents.create_agent(
                change, options["name"], model=options["model"], max_concurrent=options["max_concurrent"]
            )
            for slug in options["board"]:
                scope = Scope.MANAGE if options["manage"] else Scope.WORK
                boards.grant(change, agent, boards.ensure_board(change, slug), scope)
        return {"name": agent.name, "token": token}
