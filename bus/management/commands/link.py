from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from boards import access
from bus import installing, lifecycle
from bus.management.repo_command import RepoCommand
from bus.models import Link, Repo
from bus.repos import State, state_of
from core.errors import Invalid


class Command(RepoCommand):
    help = "Put a repo on the bus as a board's project. Only the 'dispatch' entry of its .mcp.json is touched."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        option = parser.add_argument
        option("--board", required=True, help="the board that this repo's agent speaks for")
        option(
            "--with",
            dest="partners",
            action="append",
            default=[],
            metavar="BOARD",
            help="also let this project and that one ask each other questions; repeatable",
        )
        option("--hooks", action="store_true", help="have a running Claude Code notice waiting questions")
        option("--rotate", action="store_true", help="replace the project's token, here and in its other repos")
        option("--check", action="store_true", help="only print the entry's state")

    def run_on(self, folder: Path, **options: Any) -> dict[str, Any]:
        if not folder.is_dir():
            raise Invalid(f"{folder} is not a folder.")
        board = access.find_board(self.caller, options["board"])
        if options["check"]:
            if options["partners"] or options["hooks"] or options["rotate"]:
                raise Invalid("--check changes nothing, so it cannot go with --with, --hooks or --rotate.")
            return {"state": state_of(Repo(board=board, path=str(folder)))}
        partners = [access.find_board(self.caller, slug) for slug in options["partners"]]
        if board in partners:
            raise Invalid("--with takes another board than --board.")
        actor = self.caller.actor
        done = installing.install(folder, board, actor, rotate=options["rotate"], with_hooks=options["hooks"])
        with self.change() as change:
            for partner in partners:
                if partner.slug not in Link.partners_of(board):
                    lifecycle.link(change, board, partner)
        return {"state": State.INSTALLED, "board": board.slug, "linked_with": Link.partners_of(board), **vars(done)}

    def show(self, report: dict[str, Any]) -> None:
        super().show(report)
        if "board" not in report:
            return
        if report["rotated"]:
            self.say(f"'{report['board']}' has a new token. Its old address no longer works.")
        for variable, token in report["export"].items():
            self.say("Git tracks .mcp.json, so it holds no token. Run this before you start the agent:")
            self.say(f"  export {variable}={token}")
        if report["linked_with"]:
            self.say(f"'{report['board']}' can ask, and be asked by: {', '.join(report['linked_with'])}.")
        else:
            self.say(f"'{report['board']}' is linked with no other project yet. Add one with --with BOARD.")
        self.say("Restart the agent in that folder to load the entry.")
