from argparse import ArgumentParser
from typing import Any

from agents.commanding import OwnerCommand
from boards import access
from boards.importers.exporting import EXPORT_FORMATS, export_cards, exported


class Command(OwnerCommand):
    help = "Write a board's cards to standard output, in a form that import_cards reads."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--board", required=True)
        parser.add_argument("--format", choices=EXPORT_FORMATS, default="jsonl")

    def run(self, **options: Any) -> Any:
        board = access.find_board(self.caller, options["board"])
        if options["json"]:
            return list(exported(board))
        export_cards(board, self.stdout, options["format"])  # type: ignore[arg-type]
        return None
