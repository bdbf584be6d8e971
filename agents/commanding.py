"""What the management commands share: `--json`, `--owner`, and refusals as one line."""

from argparse import ArgumentParser
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import orjson
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from agents.owners import find_owner
from agents.tokens import Caller
from core.change import Change, change
from core.errors import Refusal, from_validation

# Card text is the users': it must not steer the terminal.
_CONTROLS = dict.fromkeys((*range(32), *range(127, 160)), " ")


class ReportingCommand(BaseCommand):
    """`run` returns the report. `--json` prints it alone; otherwise `show` puts it into words."""

    requires_system_checks: Any = ()
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        self.add_shared_arguments(parser)
        return parser

    def add_shared_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", help="print one JSON value")

    def run(self, **options: Any) -> Any:
        raise NotImplementedError

    def show(self, report: Any) -> None:
        for name, value in report.items():
            self.say(f"{name}: {value}")

    def handle(self, *args: Any, **options: Any) -> None:
        self.options = options
        try:
            report = self.run(**options)
        except ValidationError as error:
            raise CommandError(from_validation(error).detail) from None
        except Refusal as refusal:
            raise CommandError(refusal.detail.translate(_CONTROLS)) from None
        except OSError as error:
            raise CommandError(str(error)) from None
        if report is None:
            return
        if options["json"]:
            self.stdout.write(orjson.dumps(report, option=orjson.OPT_UTC_Z).decode())
        else:
            self.show(report)

    def say(self, line: str = "") -> None:
        self.stdout.write(line.translate(_CONTROLS))

    def table(self, headings: list[str], rows: list[list[Any]]) -> None:
        # Most commands draw no table, and start sooner without these.
        from rich.console import Console
        from rich.table import Table

        table = Table(*headings, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*("" if cell is None else str(cell).translate(_CONTROLS) for cell in row))
        console = Console(markup=False, emoji=False, highlight=False, width=None if self.stdout.isatty() else 160)
        with console.capture() as drawn:
            console.print(table)
        self.stdout.write("\n".join(line.rstrip() for line in drawn.get().splitlines()))


class OwnerCommand(ReportingCommand):
    def add_shared_arguments(self, parser: ArgumentParser) -> None:
        super().add_shared_arguments(parser)
        parser.add_argument("--owner", metavar="NAME", help="needed once there are several owners")

    @cached_property
    def owner(self) -> User:
        return find_owner(self.options["owner"])

    @property
    def caller(self) -> Caller:
        return Caller(self.owner.pk, self.owner.username)

    def change(self, *, long: bool = False) -> AbstractContextManager[Change]:
        return change(self.owner.pk, self.caller.actor, long=long)
