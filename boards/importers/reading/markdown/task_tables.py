"""Markdown tables whose rows are tasks."""

import re
from collections.abc import Iterator
from itertools import groupby

from boards.importers.reading import columns
from boards.importers.reading.items import Item
from boards.importers.reading.markdown.context import Section
from boards.importers.reading.markdown.outline import Kind
from boards.importers.reading.tables import column_name
from boards.importers.reading.trackers import rows
from boards.importers.records import Plan


def read_tables(plan: Plan, sections: list[Section], known: set[str]) -> None:
    """Beside other tasks, whose keys are `known`, a table is usually a summary of them. It is then only named."""
    items = list(_rows(plan, sections))
    if not known:
        rows.read_fields(plan, items)
    elif others := [item for item in items if not known & {item.text("key"), item.text("title")}]:
        plan.warnings.add("tables", f"Rows of tables are not cards here: {len(others):,}, from {others[0].where}.")


def _rows(plan: Plan, sections: list[Section]) -> Iterator[Item]:
    for section in sections:
        for is_table, lines in groupby(section.lines, lambda line: line.kind is Kind.PROSE and line.text[0] == "|"):
            if not is_table:
                continue
            header, *body = lines
            names = columns.resolve([column_name(cell) for cell in _cells(header.text)], plan.meanings)
            if "title" in names and {"status", "completed", "blocked_on"} & set(names):
                for line in body[1:]:
                    fields = {name: cell for name, cell in zip(names, _cells(line.text), strict=False) if cell}
                    yield Item(f"line {line.number}", fields)


def _cells(row: str) -> list[str]:
    cells = (cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", row.strip("|")))
    return [cell[2:-2] if cell.startswith("**") and cell.endswith("**") else cell for cell in cells]
