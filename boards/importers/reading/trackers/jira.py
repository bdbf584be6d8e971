"""Jira's CSV export."""

from collections.abc import Iterable

from boards.importers.reading import words
from boards.importers.reading.items import Item
from boards.importers.records import Plan, Record, oldest_first, sections
from boards.models import CLOSED


def read(plan: Plan, items: Iterable[Item]) -> None:
    keys_by_id = {}
    for item in items:
        labels = item.texts("labels")
        record = Record(
            item.where,
            item.key("issue_key", "key", "issue_id"),
            item.text("summary"),
            sections(
                ("", item.text("description")),
                ("Acceptance criteria", "\n".join(_cells(item, "custom_field_acceptance_criteria"))),
            ),
            labels=labels + [f"component:{name}" for name in item.texts("components") + item.texts("component_s")],
            waits_for=item.texts("inward_issue_link_blocks") + item.texts("inward_issue_link_blocker"),
            blocks=item.texts("outward_issue_link_blocks") + item.texts("outward_issue_link_blocker"),
            parents=[ref for name in ("parent", "parent_id", "custom_field_epic_link") for ref in item.texts(name)],
            tags=[item.text("assignee"), *labels],
            identity=item.text("issue_id"),
        )
        if kind := item.text("issue_type"):
            record.labels.append(f"type:{kind.lower()}")
        _read_status(plan, record, item)
        words.read_priority(plan, record, item.text("priority"))
        keys_by_id[record.identity] = record.key
        plan.records.append(record)

    for record in plan.records:
        record.parents = [keys_by_id.get(ref, ref) for ref in record.parents]
    oldest_first(plan.records)


def _cells(item: Item, name: str) -> list[str]:
    value = item.fields.get(name, [])
    return value if isinstance(value, list) else [value]


def _read_status(plan: Plan, record: Record, item: Item) -> None:
    resolution = item.text("resolution")
    resolved = resolution.lower() not in ("", "unresolved")
    category = words.status_of(item.text("status_category")) or ("done" if resolved else None)
    words.read_status(plan, record, item.text("status"), category)
    if category == "done" and record.status not in CLOSED and item.text("status_category"):
        record.status, record.hold = "done", ""
    if record.status == "done" and words.status_of(resolution) == "cancelled":
        record.status = "cancelled"
