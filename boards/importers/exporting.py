"""A board's cards as the CSV or JSON Lines that an import reads."""

import csv
import re
from collections.abc import Iterator
from io import TextIOWrapper
from tempfile import TemporaryFile
from typing import Any, TextIO

import orjson
from django.db import connection, transaction
from django.http import FileResponse

from boards import terms
from boards.importers.merging.three_way import NO_REASON
from boards.importers.reading.columns import OWN as COLUMNS
from boards.importers.reading.tables import defuse
from boards.models import Board, Dependency

EXPORT_FORMATS = {"jsonl": "application/jsonl", "csv": "text/csv"}
_NEEDS_QUOTES = re.compile(r'[,;\n"]')
_READ = ("id", "key", "title", "status", "priority", "labels", "hold", "not_before", "position", "wave", "body")


def export_cards(board: Board, out: TextIO, format: str = "jsonl") -> None:
    if format == "csv":
        table = csv.writer(out)
        table.writerow(COLUMNS)
        table.writerows(map(_cell, card.values()) for card in exported(board))
    else:
        for card in exported(board):
            out.write(orjson.dumps(card).decode() + "\n")


def as_download(board: Board, format: str) -> FileResponse:
    """Through a file, so that a slow reader holds neither a thread nor a transaction."""
    text = TextIOWrapper(TemporaryFile(), encoding="utf-8", newline="")  # noqa: SIM115 (the response closes it)
    export_cards(board, text, format)
    text.seek(0)
    kind = f"{EXPORT_FORMATS[format]}; charset=utf-8"
    return FileResponse(text.detach(), as_attachment=True, filename=f"{board.slug}.{format}", content_type=kind)


def exported(board: Board) -> Iterator[dict[str, Any]]:
    """One consistent view of the board, read without stopping its work."""
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if outermost:
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        for card in _cards(board):
            yield {column: card[column] for column in COLUMNS}


def _cards(board: Board) -> Iterator[dict[str, Any]]:
    # Ids mean nothing on another board, so a card is named by its key wherever it has one.
    by_id = Dependency.objects.filter(card__board=board, from_board=None, ref__startswith="tsk-", blocker__key__gt="")
    keys = dict(by_id.values_list("ref", "blocker__key"))
    rows = (
        board.cards.exclude(kind="answer")
        .order_by("position", "created_at", "id")
        .values(*_READ, "hold_reason", "pinned", "assignee__name")
    )
    for row in rows.iterator(chunk_size=2000):
        card: dict[str, Any] = dict(row)
        refs = [ref for label in row["labels"] if (ref := terms.ref_of(label))]
        yield card | {
            "key": row["key"] or row["id"],
            "labels": [label for label in row["labels"] if terms.ref_of(label) is None],
            "blocked_on": [keys.get(ref.lower(), ref) for ref in refs],
            "assignee": row["assignee__name"] if row["pinned"] else None,
            "hold": row["hold"] or None,
            "hold_reason": None if row["hold_reason"] in ("", NO_REASON) else row["hold_reason"],
            "not_before": row["not_before"] and row["not_before"].isoformat(),
            "board_order": board.order,
        }


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = ",".join(
            '"' + entry.replace('"', '""') + '"' if _NEEDS_QUOTES.search(entry) else entry for entry in value
        )
    return defuse(value) if isinstance(value, str) else value
