"""Recognises a file's format from its content, and hands it to that format's reader."""

import io
import re
from collections.abc import Callable, Iterable
from itertools import chain
from typing import IO, TextIO

from boards.importers.reading.items import Item, read_items
from boards.importers.reading.markdown import tasks as markdown
from boards.importers.reading.markdown.outline import BOX
from boards.importers.reading.tables import Header, find_header, read_rows
from boards.importers.reading.trackers import beads, github, jira, linear, native, taskmaster, trello
from boards.importers.records import BadPlan, Plan, quoted
from core import limits
from core.errors import TooLarge

Reader = Callable[[Plan, Iterable[Item]], None]
MARKDOWN_FORMATS = ("speckit", "kiro", "openspec", "markdown")
JSON_READERS: dict[str, Reader] = {
    "taskmaster": taskmaster.read,
    "beads": beads.read,
    "github": github.read,
    "trello": trello.read,
    "jsonl": native.read,
}
TABLE_READERS: dict[str, Reader] = {"jira": jira.read, "linear": linear.read, "csv": native.read}
FORMATS = (*MARKDOWN_FORMATS, *JSON_READERS, *TABLE_READERS)

# A comment above an object is taken for JSON too, so that the error names that line.
_JSON = re.compile(r'\s*(?:(?:#|//).*\n\{"|\{\s*(?:["}]|$)|\[\s*(?:[{\[]|\]\s*$|$))')
_OPENING_CHARACTERS = 256 * 1024


def read_plan(file: IO[bytes], format: str = "") -> Plan:
    """Read a seekable file of any supported format."""
    if format and format not in FORMATS:
        raise BadPlan(f"The format {quoted(format)} is unknown. Use one of {', '.join(FORMATS)}.")
    if file.seek(0, io.SEEK_END) > limits.IMPORT_BYTES:
        raise TooLarge(f"The file is larger than the limit of {limits.IMPORT_BYTES // 2**20} MB. Import it in parts.")
    file.seek(0)
    text = io.TextIOWrapper(file, encoding="utf-8-sig")
    plan = Plan(format)
    try:
        _read(plan, text)
    except UnicodeDecodeError:
        raise BadPlan(f"line {_undecodable_line(file)}: this is not UTF-8 text. Save the file as UTF-8.") from None
    finally:
        text.detach()  # the file is the caller's to close
    if not plan.records:
        raise BadPlan(
            "No tasks were found. A plan is Markdown with checkboxes or task headings, "
            "CSV with a title column, or the JSON of a supported tracker."
        )
    return plan


def _undecodable_line(file: IO[bytes]) -> int:
    file.seek(0)
    return next((n for n, line in enumerate(file, 1) if line.decode(errors="ignore").encode() != line), 1)


def _read(plan: Plan, text: TextIO) -> None:
    opening = text.read(_OPENING_CHARACTERS)
    text.seek(0)
    if "\0" in opening[:4]:
        raise BadPlan("line 1: this is not UTF-8 text. Save the file as UTF-8.")
    if opening.lstrip().startswith("```"):
        raise BadPlan("line 1: the file starts with a code fence. Remove the ``` lines around the plan.")
    if plan.format in JSON_READERS or (not plan.format and _JSON.match(opening)):
        items = read_items(text)
        if first := next(items, None):
            plan.format = plan.format or _json_format(first)
            JSON_READERS[plan.format](plan, chain([first], items))
        return

    lines = opening.split("\n")
    header = None if plan.format in MARKDOWN_FORMATS else find_header(lines)
    if header and (plan.format or not _is_markdown(lines, header)):
        plan.format = plan.format or _table_format(set(header.columns))
        TABLE_READERS[plan.format](plan, read_rows(text, header))
    elif plan.format in TABLE_READERS:
        raise BadPlan("No header row with a title or summary column was found near the top of the file.")
    else:
        markdown.read(plan, text)


def _is_markdown(lines: list[str], header: Header) -> bool:
    """A line of a Markdown plan can look like a header: a table's, or a heading such as "# Summary"."""
    if lines[header.line - 1].lstrip().startswith(("#", "|", "- ", "* ", "**")) and (
        header.separator == "|" or header.columns[0]
    ):
        return True
    has_other_columns = sum(map(bool, header.columns)) > 1
    above = lines[: header.line] if has_other_columns else lines
    return any(BOX.match(line.lstrip()) for line in above) or (header.separator == "|" and lines[0].startswith("#"))


def _table_format(columns: set[str]) -> str:
    if "summary" in columns and columns & {"issue_key", "issue_id"}:
        return "jira"
    if {"id", "title"} <= columns and len(columns & {"team", "cycle_number", "parent_issue", "canceled"}) > 1:
        return "linear"
    return "csv"


def _json_format(first: Item) -> str:
    fields = first.fields.keys()
    if {"cards", "lists"} <= fields:
        return "trello"
    if "title" not in fields and taskmaster.tags_of(first):
        return "taskmaster"
    if {"number", "title"} <= fields or {"items", "total_count"} <= fields:
        return "github"
    linked = any(isinstance(link, dict) and "depends_on_id" in link for link in first.entries("dependencies"))
    stamped = {"id", "created_at", "updated_at"} <= fields and not fields & {"key", "body"}
    if linked or stamped or fields & {"issue_type", "content_hash", "_type"}:
        return "beads"
    if any(name.strip().lower() in ("title", "summary", "name", "task") for name in fields):
        return "jsonl"
    raise BadPlan(f"{first.where}: this JSON is not from Task Master, Beads, GitHub or Trello, and has no title field.")
