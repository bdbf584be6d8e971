from argparse import ArgumentParser
from typing import Any

from agents.commanding import ReportingCommand
from agents.owners import add_owner


class Command(ReportingCommand):
    help = "Make an owner, and print its password and API token, which are not shown again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--admin", action="store_true", help="may also manage other owners")

    def run(self, **options: Any) -> Any:
        return add_owner(options["name"], options["admin"])
