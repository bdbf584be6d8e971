"""Backlog.md: one Markdown file for each task, with its fields as YAML front matter."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

import yaml

from boards.importers.reading import words
from boards.importers.reading.items import Item
from boards.importers.reading.trackers import rows
from boards.importers.records import BadPlan, Plan, natural

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.{0,20000}?)\n---[ \t]*(?:\n|$)", re.S)
# Backlog.md reads `assignee: @ada` and a title with a colon in it, which YAML forbids.
_BARE_NAME = re.compile(r"^((?:assignee|reporter):.*| *- @.*)$", re.M)
_BARE_TITLE = re.compile(r"^title: +(?![\"'>|])(.*(?:: | #).*)$", re.M)
_MARKERS = re.compile(r"^<!-- [A-Z_:]+ -->\n?", re.M)
NOT_TASKS = frozenset({"docs", "decisions", "milestones"})


def is_task(text: str) -> bool:
    match = _FRONT_MATTER.match(text)
    return bool(match and all(re.search(rf"^{name}:", match[1], re.M) for name in ("id", "title")))


def read(plan: Plan, files: Iterable[tuple[str, str]]) -> None:
    """Takes each file's path and text. The folder that a task is in says more than its status."""
    found = [(PurePosixPath(path).parts[:-1], _item(path, text)) for path, text in files]
    live = {item.text("id").lower() for folders, item in found if "archive" not in folders}
    # The id of an archived task is given out again.
    found = [pair for pair in found if "archive" not in pair[0] or pair[1].text("id").lower() not in live]
    found.sort(key=lambda pair: natural(pair[1].text("id")))
    folders_of = {item.where: folders for folders, item in found}
    rows.read(plan, [item for _, item in found])
    for record in plan.records:
        folders = folders_of.get(record.where, ())
        if "completed" in folders:
            record.status, record.hold = "done", ""
        elif "archive" in folders:
            words.archive(record)
        elif "drafts" in folders or record.key.lower().startswith("draft-"):
            words.set_status(record, "deferred")


def _item(path: str, text: str) -> Item:
    where = path or "line 1"
    if not (match := _FRONT_MATTER.match(text)):
        raise BadPlan(f"{where}: a Backlog.md task starts with its id and title between two --- lines.")
    source = _BARE_NAME.sub(lambda line: re.sub(r"(?<![\w\"'])(@[\w.-]+)", r"'\1'", line[0]), match[1])
    source = _BARE_TITLE.sub(lambda line: "title: '" + line[1].replace("'", "''") + "'", source)
    try:
        item = Item(where, yaml.load(source, yaml.BaseLoader))  # This loader makes only text, lists and dicts.
    except (yaml.YAMLError, RecursionError) as error:
        raise BadPlan(
            f"{where}: the front matter is not valid YAML ({getattr(error, 'problem', 'too deep')})."
        ) from None
    item.fields = {name: value for name, value in item.fields.items() if value not in ("null", "~")}
    item.fields["body"] = _MARKERS.sub("", text[match.end() :]).strip()
    return item
