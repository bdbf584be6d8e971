from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError

from agents.commanding import OwnerCommand
from bus.repos import State
from core.errors import Conflict
from harness.errors import HarnessError


class RepoCommand(OwnerCommand):
    """A command on one repo. Files that it has to leave alone give the state `conflict`, and a failing exit."""

    problem = ""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", metavar="PATH", help="the folder in which the agent is started")

    def run_on(self, folder: Path, **options: Any) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, **options: Any) -> dict[str, Any]:
        folder = Path(options["path"]).expanduser().resolve()
        try:
            return {"path": str(folder), **self.run_on(folder, **options)}
        except (Conflict, HarnessError) as error:
            self.problem = str(error)
            return {"path": str(folder), "state": State.CONFLICT, "detail": self.problem}

    def handle(self, *args: Any, **options: Any) -> None:
        super().handle(*args, **options)
        if self.problem:
            raise CommandError(self.problem)

    def show(self, report: dict[str, Any]) -> None:
        self.say(f"{report['path']}: {report['state']}")
