"""The issues.jsonl of Beads."""

from collections.abc import Iterable

from boards.importers.reading import words
from boards.importers.reading.items import Item
from boards.importers.records import Plan, Record, sections


def read(plan: Plan, items: Iterable[Item]) -> None:
    deleted, epics = set(), set()
    for item in items:
        if item.text("status").lower() == "tombstone":
            deleted.add(item.text("id"))
        elif item.text("_type") in ("", "issue"):
            plan.records.append(_record(plan, item))
            if item.text("issue_type") == "epic":
                epics.add(item.text("id"))

    by_key = {record.key: record for record in plan.records}
    for record in plan.records:
        record.waits_for = [ref for ref in record.waits_for if ref not in deleted]
        record.parents = [ref for ref in record.parents if ref not in deleted]
    for epic in (record for record in plan.records if record.key in epics):
        # Early files often give the link from the epic's side. An epic is no child of a plain task.
        children = {ref for ref in epic.parents if ref in by_key and ref not in epics}
        epic.parents = [ref for ref in epic.parents if ref not in children]
        for ref in children:
            by_key[ref].parents = [*by_key[ref].parents, epic.key]


def _record(plan: Plan, item: Item) -> Record:
    links = [(link.text("type", "dependency_type"), link.text("depends_on_id", "id")) for link in _links(item)]
    labels = item.texts("labels")
    record = Record(
        item.where,
        item.key("id"),
        item.text("title"),
        sections(
            ("", item.text("description")),
            ("Design", item.text("design")),
            ("Acceptance criteria", item.text("acceptance_criteria")),
            ("Notes", item.text("notes")),
        ),
        labels=labels + [f"type:{kind}" for kind in item.texts("issue_type")],
        waits_for=[ref for kind, ref in links if kind in ("blocks", "")],
        parents=[ref for kind, ref in links if kind == "parent-child"],
        tags=[item.text("assignee"), *labels],
        identity=item.text("created_at"),
        not_before=words.moment(item.text("defer_until"), item.where),
    )
    words.read_status(plan, record, item.text("status"))
    priority = item.text("priority") or "0"  # Beads leaves a zero out, and 0 is its highest
    words.read_priority(plan, record, f"p{priority}" if priority.isdigit() else priority)
    return record


def _links(item: Item) -> list[Item]:
    return [link for link in item.children("dependencies") if link.text("issue_id") in ("", item.text("id"))]
