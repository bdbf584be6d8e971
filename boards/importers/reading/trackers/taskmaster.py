"""The tasks.json of Task Master, in its legacy or its tagged layout."""

from collections.abc import Iterable

from boards.importers.meanings import Meanings
from boards.importers.reading import columns, words
from boards.importers.reading.items import Item
from boards.importers.records import Plan, Record, sections


def tags_of(document: Item) -> dict[str, Item]:
    """Each list of tasks by its tag. The legacy layout has only the main one."""
    if isinstance(document.fields.get("tasks"), list):
        return {"master": Item("the file", document.fields)}
    return {
        tag: Item(f"tag {tag}", content)
        for tag, content in document.fields.items()
        if isinstance(content, dict) and isinstance(content.get("tasks"), list)
    }


def wrote(document: Item) -> bool:
    """Other tools have a list of `tasks` too, with fields that this reader would pass over."""
    tasks = [task for content in tags_of(document).values() for task in content.children("tasks")]
    names = {name for task in tasks for name in task.fields} - {"dependencies"}
    foreign = any(columns.field_of(name, Meanings()) in ("blocked_on", "completed") for name in names - {"completedAt"})
    return "title" not in document.fields and {"id", "title"} <= names and "state" not in names and not foreign


def read(plan: Plan, items: Iterable[Item]) -> None:
    for document in items:
        for phase, (tag, content) in enumerate(tags_of(document).items()):
            scope = "" if tag == "master" else f"{tag}/"  # ids restart in each tag
            for task in content.children("tasks"):
                family = _family(plan, task, scope)
                for record in family:
                    record.phase = phase
                    record.labels += [f"tag:{tag}"] if scope else []
                plan.records += family


def _family(plan: Plan, task: Item, scope: str) -> list[Record]:
    parent = _record(plan, task, scope + task.key("id"))
    parent.waits_for = [scope + ref for ref in task.texts("dependencies")]
    family = [parent]
    subtasks = task.children("subtasks")
    numbers = [subtask.text("id").rpartition(".")[2] or str(n) for n, subtask in enumerate(subtasks, 1)]
    siblings = set(numbers)
    for number, subtask in zip(numbers, subtasks, strict=True):
        child = _record(plan, subtask, f"{parent.key}.{number}")
        child.parents = [parent.key]
        child.waits_for = [
            f"{parent.key}.{ref}" if ref in siblings and ref != number else scope + ref
            for ref in subtask.texts("dependencies")
        ]
        if not subtask.text("priority"):
            child.priority = parent.priority
        if parent.hold and child.status == "todo":
            words.set_status(child, "deferred")
        elif parent.status == "cancelled" and child.status != "done":
            child.status = "cancelled"
        family.append(child)
    return family


def _record(plan: Plan, item: Item, key: str) -> Record:
    labels = item.texts("tags") + item.texts("labels")
    record = Record(
        item.where,
        key,
        item.text("title"),
        sections(
            ("", item.text("description")),
            ("Details", item.text("details")),
            ("Test strategy", item.text("testStrategy")),
            ("Acceptance criteria", item.lines("acceptanceCriteria")),
        ),
        labels=labels + [f"complexity:{score}" for score in item.texts("complexity", "score")],
        tags=[*item.texts("assignee"), *labels],
    )
    words.read_status(plan, record, item.text("status"))
    words.read_priority(plan, record, item.text("priority"))
    return record
