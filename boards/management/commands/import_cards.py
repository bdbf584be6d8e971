import io
import sys
import time
from argparse import ArgumentParser
from dataclasses import fields
from typing import IO, Any

from agents.commanding import OwnerCommand
from boards.eligibility import listed
from boards.fields import BLOCKED_ON
from boards.importers.formats import FORMATS
from boards.importers.importing import HELP, Options, Summary, import_plan
from boards.importers.ordering import BOARD_ORDERS
from core import limits

_QUIET_BYTES = 512 * 1024


class Command(OwnerCommand):
    help = "Import a plan or a tracker's export as cards. Importing it again updates them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="or - for standard input")
        parser.add_argument("--board", required=True, help="made if it does not exist")
        parser.add_argument("--format", choices=FORMATS, default="", help=HELP["format"])
        parser.add_argument("--order", choices=BOARD_ORDERS, default="", help=HELP["order"])
        parser.add_argument("--prefix", default="", help=HELP["prefix"])
        for name in ("claimable", "dry_run", "same_plan"):
            parser.add_argument("--" + name.replace("_", "-"), action="store_true", help=HELP[name])

    def run(self, **options: Any) -> Summary:
        chosen = Options(**{field.name: options[field.name] for field in fields(Options)})
        with sys.stdin.buffer if options["file"] == "-" else open(options["file"], "rb") as given:
            file: IO[bytes] = given if given.seekable() else io.BytesIO(given.read(limits.IMPORT_BYTES + 1))
            self._is_long, self._step, self._shown_at = file.seek(0, io.SEEK_END) > _QUIET_BYTES, "", 0.0
            return import_plan(self.owner.pk, self.caller.actor, options["board"], file, chosen, self._progress)

    def _progress(self, step: str, done: int, total: int | None) -> None:
        if self._is_long and (step != self._step or time.monotonic() > self._shown_at + 1):
            self._step, self._shown_at = step, time.monotonic()
            self.stderr.write(f"{step} {done:,} of {total:,}" if total else step, style_func=str)

    def show(self, report: Summary) -> None:
        if report["dry_run"]:
            self._show_cards(report["cards"])
        self.say(f"Board {report['board']}: read as {report['format']}, in {report['order']} order.")
        counts = ", ".join(f"{report[name]:,} {name}" for name in ("created", "updated", "unchanged"))
        self.say(f"Cards: {counts}. Dependencies: {report['dependencies']:,}.")
        for warning in report["warnings"]:
            self.say(f"Warning: {warning}")
        self.say(report["next_step"])

    def _show_cards(self, cards: list[Summary]) -> None:
        # Padded here, since `table` would take minutes over a large plan.
        names = ["key", "action", "status", "priority"]
        if any(card["wave"] is not None for card in cards):
            names.insert(0, "wave")
        rows = [[*names, "title"]]
        rows += [["-" if card[name] is None else str(card[name]) for name in names] + [_title(card)] for card in cards]
        widths = [min(max(len(row[column]) for row in rows), 24) for column in range(len(names))]
        for row in rows:
            self.say("  ".join(map(str.ljust, row, [*widths, 0])))
        self.say()


def _title(card: Summary) -> str:
    title = card["title"] if len(card["title"]) <= 70 else card["title"][:69] + "…"
    refs = [label.removeprefix(BLOCKED_ON) for label in card["labels"] if label.startswith(BLOCKED_ON)]
    notes = {"after": listed(refs), "for": card["assignee"], "held:": card["hold"]}
    return title + "".join(f"  [{word} {value}]" for word, value in notes.items() if value)
