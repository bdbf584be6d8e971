from argparse import ArgumentParser
from typing import Any

from agents.commanding import OwnerCommand
from boards import access
from boards.lifecycle import boards
from core.errors import Invalid


class Command(OwnerCommand):
    help = "Replace a board's routing rules, and count the unfinished cards that now go to other agents."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--board", required=True)
        rules = parser.add_mutually_exclusive_group(required=True)
        rules.add_argument(
            "--rule",
            action="extend",
            nargs="+",
            metavar="LABEL=AGENT",
            help="also LABEL=A,B for several agents, and title:TEXT=AGENT; the first rule that matches a card wins",
        )
        rules.add_argument("--clear", action="store_true", help="remove all rules")

    def run(self, **options: Any) -> Any:
        rules = [_rule(text) for text in options["rule"] or ()]
        with self.change(long=True) as change:
            return {
                "changed": boards.edit_board(change, access.find_board(self.caller, options["board"]), routing=rules)
            }


def _rule(text: str) -> dict[str, Any]:
    match, _, names = text.rpartition("=")
    agents = [name.strip().removeprefix("@") for name in names.split(",") if name.strip()]
    if not match.strip() or not agents:
        raise Invalid(f"A rule is LABEL=AGENT or title:TEXT=AGENT, not '{text}'.")
    return {"title" if match.startswith("title:") else "label": match.removeprefix("title:"), "agents": agents}
