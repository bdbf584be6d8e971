"""Recognises a file's format from its content, and hands it to that format's reader."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, TextIO

from boards.importers.meanings import Meanings
from boards.importers.reading import columns, folders
from boards.importers.reading.duplicates import fold_duplicates
from boards.importers.reading.items import Item, read_items
from boards.importers.reading.markdown import tasks as markdown
from boards.importers.reading.markdown.outline import BOX
from boards.importers.reading.tables import Header, find_header, read_rows
from boards.importers.reading.trackers import backlog, beads, github, jira, linear, ralph, rows, taskmaster, trello
from boards.importers.reading.wrappers import unwrap
from boards.importers.records import BadPlan, Plan, quoted
from core import limits
from core.errors import TooLarge

Reader = Callable[[Plan, Iterable[Item]], None]
MARKDOWN_FORMATS = ("speckit", "kiro", "openspec", "bmad", "markdown")
JSON_READERS: dict[str, Reader] = {
    "taskmaster": taskmaster.read,
    "beads": beads.read,
    "github": github.read,
    "trello": trello.read,
    "ralph": ralph.read,
    "jsonl": rows.read,
}
TABLE_FORMATS = ("jira", "linear", "asana", "azure", "gitlab", "plane", "csv")
FORMATS = (*MARKDOWN_FORMATS, "backlog", *JSON_READERS, *TABLE_FORMATS)

# A comment above an object is taken for JSON too, so that the error names that line.
_JSON = re.compile(r'\s*(?:(?:#|//).*\n\{"|\{\s*(?:["}]|$)|\[\s*(?:[{\[]|\]\s*$|$))')
_OPENING_CHARACTERS = 256 * 1024


def read_plan(file: IO[bytes], format: str = "", meanings: Meanings | None = None) -> Plan:
    """Read a seekable file of any supported format."""
    if format and format not in FORMATS:
        raise BadPlan(f"The format {quoted(format)} is unknown. Use one of {', '.join(FORMATS)}.")
    if file.seek(0, io.SEEK_END) > limits.IMPORT_BYTES:
        raise TooLarge(f"The file is larger than the limit of {limits.IMPORT_BYTES // 2**20} MB. Import it in parts.")
    plan = Plan(format, meanings=meanings or Meanings())
    is_folder = folders.is_zip(file)
    text = io.TextIOWrapper(file, encoding="utf-8-sig")
    try:
        if is_folder:
            folders.read(plan, file)
        else:
            _read(plan, text)
    except UnicodeDecodeError:
        raise BadPlan(f"line {_undecodable_line(file)}: this is not UTF-8 text. Save the file as UTF-8.") from None
    finally:
        text.detach()  # the file is the caller's to close
    if not plan.records:
        raise BadPlan(
            "No tasks were found. A plan is Markdown with checkboxes or task headings, the JSON of a supported "
            "tracker, or CSV with a title column. If that column has another name, pass --map 'column:NAME=title'."
        )
    fold_duplicates(plan)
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
        _read_json(plan, read_items(text))
        return
    if plan.format == "backlog" or (not plan.format and backlog.is_task(opening) and "] T0" not in opening):
        plan.format, plan.partial = "backlog", True
        backlog.read(plan, [("", text.read())])
        return

    def field_of(name: str) -> str:
        return columns.field_of(name, plan.meanings) or ("key" if jira.name_of(name) == "issue_key" else "")

    lines = opening.split("\n")
    header = None if plan.format in MARKDOWN_FORMATS else find_header(lines, field_of)
    if header and (plan.format or not _is_markdown(lines, header)):
        if not columns.has_title(header.columns, plan.meanings):
            raise BadPlan(
                f"line {header.line}: the header has no title or summary column. Pass --map 'column:NAME=title'."
            )
        _read_table(plan, text, header)
    elif plan.format in TABLE_FORMATS:
        raise BadPlan("No header row with a title or summary column was found near the top of the file.")
    else:
        markdown.read(plan, text)


def _read_table(plan: Plan, text: TextIO, header: Header) -> None:
    plan.format = plan.format or _table_format(set(header.columns))
    if reader := {"jira": jira, "linear": linear}.get(plan.format):
        mapped = [
            reader.NAMES.get(meant, meant) if (meant := plan.meanings.get("column", name)) else ""
            for name in header.columns
        ]
        own = [
            name if name not in mapped else "" for name in map(jira.name_of if reader is jira else str, header.columns)
        ]
        reader.read(plan, read_rows(text, header, [meant or name for meant, name in zip(mapped, own, strict=True)]))
    else:
        rows.note_columns(plan, header.columns)
        rows.read_fields(plan, read_rows(text, header, columns.resolve(header.columns, plan.meanings)))


def _read_json(plan: Plan, items: Iterator[Item]) -> None:
    if not (first := next(items, None)):
        return
    plan.format = plan.format or _document_format(first)
    items = chain([first], items)
    if plan.format not in ("trello", "ralph", "taskmaster"):
        items = (task for item in items for task in unwrap(item))
        if not (first := next(items, None)):
            return
        plan.format = plan.format or _item_format(plan, first)
        items = chain([first], items)
    JSON_READERS[plan.format](plan, items)


def _is_markdown(lines: list[str], header: Header) -> bool:
    """A line of a Markdown plan can look like a header: a table's, or a heading such as "# Summary"."""
    if lines[header.line - 1].lstrip().startswith(("#", "|", "- ", "* ", "**")) and (
        header.separator == "|" or header.columns[0]
    ):
        return True
    has_other_columns = sum(map(bool, header.columns)) > 1
    above = lines[: header.line] if has_other_columns else lines
    return any(BOX.match(line.lstrip()) for line in above) or (header.separator == "|" and lines[0].startswith("#"))


def _table_format(names: set[str]) -> str:
    in_english = set(map(jira.name_of, names))
    if {"issue_id", "title", "url", "state"} <= names:
        return "gitlab"
    if "summary" in in_english and in_english & {"issue_key", "issue_id"}:
        return "jira"
    if {"id", "title"} <= names and len(names & {"team", "cycle_number", "parent_issue", "canceled"}) > 1:
        return "linear"
    signs = {"azure": {"work_item_type"}, "asana": {"task_id", "completed_at"}, "plane": {"identifier", "state_name"}}
    return next((format for format, needed in signs.items() if needed <= names), "csv")


def _document_format(first: Item) -> str:
    if {"cards", "lists"} <= first.fields.keys():
        return "trello"
    if "userStories" in first.fields:
        return "ralph"
    return "taskmaster" if taskmaster.wrote(first) else ""


def _item_format(plan: Plan, first: Item) -> str:
    fields = first.fields.keys()
    if {"number", "title"} <= fields and not fields & {"status", "dependencies", "depends_on"}:
        return "github"
    linked = any(isinstance(link, dict) and "depends_on_id" in link for link in first.entries("dependencies"))
    stamped = {"id", "created_at", "updated_at"} <= fields and not fields & {"key", "body", "state", "name"}
    if linked or stamped or fields & {"issue_type", "content_hash", "_type"}:
        return "beads"
    if columns.has_title(fields, plan.meanings):
        return "jsonl"
    raise BadPlan(
        f"{first.where}: this JSON is not from a supported tool, and has no title field. "
        "If the title has another name, pass --map 'column:NAME=title'."
    )
