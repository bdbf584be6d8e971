"""CSV as spreadsheets save it: the header is found by its column names, whatever the separator or the rows above."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, TextIO

from boards.importers.meanings import fold
from boards.importers.reading.items import Item
from boards.importers.records import BadPlan

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 30

# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. Cells that already start
# with apostrophes before such a sign get one more, so that reading always takes exactly one away.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r\n])")

csv.field_size_limit(2**31 - 1)  # the card's own limits give the better message


def defuse(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell


def _restore(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell, 1) else cell


def column_name(heading: str) -> str:
    return fold(heading).replace(" ", "_")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    columns: list[str]


def find_header(lines: list[str], field_of: Callable[[str], str]) -> Header | None:
    """The row that names the most fields. `field_of` gives a column's field, or "" for one that is not known."""
    best, best_score = None, 0
    for number, line in enumerate(lines[:HEADER_WITHIN_LINES], 1):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            columns = [column_name(cell) for cell in cells[:5000]]
            fields = set(map(field_of, columns)) - {""}
            # A row of data may have a cell such as "Task", but then it has numbers too.
            is_titled = "title" in fields and not any(map(str.isdigit, columns))
            if len(fields) > best_score and (len(fields) > 1 or is_titled):
                best, best_score = Header(number, separator, columns), len(fields)
    return best


def read_rows(text: TextIO, header: Header, names: list[str]) -> Iterator[Item]:
    """Each row that has any text, under `names`. Where a name repeats, as Jira's do, its cells become a list."""
    columns = header.columns
    repeated = {name for name, count in Counter(names).items() if count > 1}
    reader = csv.reader(islice(text, header.line, None), delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        where = f"line {header.line + reader.line_num + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise BadPlan(f"{where}: this row is not valid CSV ({error}). Check its double quotes.") from None
        if cells is None:
            return
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise BadPlan(
                f"{where}: this row has more cells than the header's {len(columns)}. "
                f"Put double quotes around a cell that holds {header.separator!r}."
            )
        fields: dict[str, Any] = {}
        for name, cell in zip(names, cells, strict=False):
            if not cell or cell.isspace():
                continue
            if name in repeated:
                fields.setdefault(name, []).append(_restore(cell))
            else:
                fields[name] = _restore(cell) if cell[0] == "'" else cell
        if fields and not _repeats_header(cells, columns):
            yield Item(where, fields)


def _repeats_header(cells: list[str], columns: list[str]) -> bool:
    """Exports come in pages, and people paste them together."""
    if len(cells) < 2 or (cells[0][:2].isascii() and cells[0][:1].lower() != columns[0][:1]):
        return False
    return all(column_name(cell) == name for cell, name in zip(cells, columns, strict=False))
