"""The prd.json of Ralph, whose loop takes one story at a time, the lowest `priority` first."""

from collections.abc import Iterable

from boards.importers.reading.items import Item
from boards.importers.reading.trackers import rows
from boards.importers.records import Plan, sections


def read(plan: Plan, items: Iterable[Item]) -> None:
    for document in items:
        stories = document.children("userStories")
        for story in stories:
            story.fields["description"] = sections(("", story.text("description")), ("Notes", story.lines("notes")))
        rows.read(plan, stories)
        plan.name = document.text("branchName", "project", "name")
        header = sections(("", document.text("project", "name")), ("", document.text("description")))
        for record in plan.records:
            record.context = (header,) if header else ()
    plan.records.sort(key=lambda record: -record.priority)
    plan.order = "sequential"
