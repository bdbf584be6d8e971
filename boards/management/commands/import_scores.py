from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from agents.commanding import OwnerCommand
from agents.scores import set_scores
from boards.score_files import read_scores


class Command(OwnerCommand):
    help = "Add or replace scores from a CSV or JSON file with model, role and score."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def run(self, **options: Any) -> Any:
        rows = read_scores(options["file"])
        with self.change(long=True) as change:
            return {"imported": len(set_scores(change, rows))}
