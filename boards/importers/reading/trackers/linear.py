"""Linear's CSV export."""

from collections.abc import Iterable

from boards.importers.reading import prose, words
from boards.importers.reading.items import Item
from boards.importers.records import Plan, Record, oldest_first

# Teams name their own statuses, but the dates say which kind each one is.
_DATED_STATUSES = (("canceled", "cancelled"), ("completed", "done"), ("started", "in_progress"))
#: Its own names for the fields that `--map` can name.
NAMES = {"key": "id", "body": "description", "blocked_on": "blocked_by", "parent": "parent_issue"}
_NUMBERED_PRIORITIES = {"0": "none", "1": "urgent", "2": "high", "3": "medium", "4": "low"}


def read(plan: Plan, items: Iterable[Item]) -> None:
    for item in items:
        labels = item.texts("labels")
        record = Record(
            item.where,
            item.key("id"),
            item.text("title"),
            item.text("description"),
            labels=labels + [f"{name}:{value}" for name in ("project", "estimate") if (value := item.text(name))],
            waits_for=item.texts("blocked_by"),
            parents=item.texts("parent_issue"),
            tags=[item.text("assignee"), *labels],
            identity=item.text("uuid"),
        )
        dated = next((status for column, status in _DATED_STATUSES if item.text(column)), None)
        words.read_status(plan, record, item.text("status"), dated)
        priority = item.text("priority")
        words.read_priority(plan, record, _NUMBERED_PRIORITIES.get(priority, priority))
        if item.text("archived"):
            words.archive(record)
        prose.read(plan, record, record.body)
        plan.records.append(record)
    oldest_first(plan.records)
