"""GitHub issues, from `gh issue list --json` or the REST API."""

import re
from collections.abc import Iterable, Iterator

from boards.importers.reading import words
from boards.importers.reading.items import Item
from boards.importers.reading.statements import Statements
from boards.importers.records import Plan, Record, oldest_first

_STATEMENTS = Statements(r"#\d{1,9}")
_BLOCKED_LABEL = re.compile(r"(?:\w+[:/] ?)?blocked", re.I)


def read(plan: Plan, items: Iterable[Item]) -> None:
    pull_requests = 0
    for item in _issues(items):
        if item.fields.get("pull_request") is not None:
            pull_requests += 1
        else:
            plan.records.append(_record(item))
    if pull_requests:
        plan.warnings.add("pull requests", f"Pull requests are not cards: {pull_requests:,} left out.")
    oldest_first(plan.records)


def _issues(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        yield from item.children("items") if "items" in item.fields else [item]  # a search wraps its results


def _record(item: Item) -> Record:
    labels = item.texts("labels")
    record = Record(
        item.where,
        item.key("number"),
        item.text("title"),
        item.text("body"),
        status=_status(item, labels),
        priority=words.priority_in_labels(labels),
        labels=labels + [f"milestone:{title}" for title in item.texts("milestone", "title")],
        parents=item.texts("parent", "number"),
        tags=item.texts("assignees", "login") + labels,
        identity=item.text("node_id", "id"),
    )
    waits_for, blocks = item.texts("blockedBy", "number"), item.texts("blocking", "number")
    for line in record.body.splitlines():
        for statement in _STATEMENTS.find(line):
            if not statement.subjects:
                numbers = [ref.lstrip("#") for span in statement.objects for ref in span]
                (waits_for if statement.waits else blocks).extend(ref for ref in numbers if ref != record.key)
    record.waits_for, record.blocks = waits_for, blocks
    return record


def _status(item: Item, labels: list[str]) -> str:
    if item.text("state").lower() == "closed" or item.fields.get("closed") is True:
        return "cancelled" if words.status_of(item.text("stateReason", "state_reason")) == "cancelled" else "done"
    return "blocked" if any(map(_BLOCKED_LABEL.fullmatch, labels)) else "open"
