"""The issues.jsonl of Beads."""

from collections.abc import Iterable

from boards.importers.reading import dates, words
from boards.importers.reading.items import Item
from boards.importers.records import Plan, Record, sections
from core import limits

# Beads keeps these beside its issues, and never lists them as ready.
_NOT_WORK = frozenset({"gate", "molecule", "message", "event", "agent", "role", "rig", "convoy", "merge-request"})


def read(plan: Plan, items: Iterable[Item]) -> None:
    deleted, epics = set(), set()
    fanouts: list[tuple[Record, str]] = []
    for item in items:
        if item.text("status").lower() == "tombstone":
            deleted.add(item.text("id"))
        elif item.text("_type") in ("", "issue"):
            plan.records.append(_record(plan, item))
            spawners = (link.text("depends_on_id") for link in _links(item) if link.text("type") == "waits-for")
            fanouts += [(plan.records[-1], spawner) for spawner in spawners]
            if item.text("issue_type") == "epic":
                epics.add(item.text("id"))

    by_key = {record.key: record for record in plan.records}
    for record in plan.records:
        record.waits_for = [ref for ref in record.waits_for if ref not in deleted]
        record.parents = [ref for ref in record.parents if ref not in deleted]
    _wait_for_spawned(plan, fanouts)
    for epic in (record for record in plan.records if record.key in epics):
        # Early files often give the link from the epic's side. An epic is no child of a plain task.
        children = {ref for ref in epic.parents if ref in by_key and ref not in epics}
        epic.parents = [ref for ref in epic.parents if ref not in children]
        for ref in children:
            by_key[ref].parents = [*by_key[ref].parents, epic.key]


def _wait_for_spawned(plan: Plan, fanouts: list[tuple[Record, str]]) -> None:
    """A waits-for link also waits for the children of its target, which may itself be closed already."""
    children: dict[str, list[str]] = {}
    for record in plan.records if fanouts else ():
        for parent in record.parents:
            children.setdefault(parent, []).append(record.key)
    for record, spawner in fanouts:
        record.link(
            [key for key in children.get(spawner, [])[: limits.DEPENDENCIES + 2] if key != record.key], waits=True
        )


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
        waits_for=[
            ref for kind, ref in links if kind in ("blocks", "", "waits-for", "conditional-blocks", "blocked-by")
        ],
        parents=[ref for kind, ref in links if kind in ("parent-child", "parent_child", "parent")],
        tags=[item.text("assignee"), *labels],
        identity=item.text("created_at"),
        not_before=dates.moment(item.text("defer_until"), item.where),
    )
    words.read_status(plan, record, item.text("status"))
    priority = item.text("priority") or "0"  # Beads leaves a zero out, and 0 is its highest
    words.read_priority(plan, record, f"p{priority}" if priority.isdigit() else priority)
    kind = item.text("issue_type")
    flag = next((name for name in ("pinned", "is_template") if item.fields.get(name) is True), "")
    if kind in _NOT_WORK or flag or item.text("status") == "pinned":
        record.doubt(f"In Beads it is not work for an agent ({kind if kind in _NOT_WORK else flag or 'pinned'}).")
    for kind, ref in links:
        if kind == "conditional-blocks":
            record.doubt(f"In Beads it runs only if {ref[:200]} fails. Resume it in that case, or else cancel it.")
    return record


def _links(item: Item) -> list[Item]:
    return [link for link in item.children("dependencies") if link.text("issue_id") in ("", item.text("id"))]
