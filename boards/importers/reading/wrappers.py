"""Finds the tasks in a JSON document such as {"repository": …, "issues": […]}."""

from typing import Any

from boards.importers.meanings import fold
from boards.importers.reading import words
from boards.importers.reading.items import Item
from boards.importers.reading.vocabulary import split

_LISTS = frozenset(
    split("""issues, items, tasks, stories, tickets, todos, features, bugs, results, nodes, data, value, repository,
        tareas, tarefas, taches, aufgaben""")
)
_GROUPS = ("phases", "epics", "milestones", "sprints")
_DEEPEST = 4


def unwrap(item: Item, depth: int = 0) -> list[Item]:
    """The tasks in the item, or else the item itself."""
    fields = item.fields
    if depth > _DEEPEST or (not depth and "title" in fields and fields.keys() & {"key", "number", "status", "state"}):
        return [item]
    found: list[Item] = []
    empty_groups: list[Item] = []
    for name, value in fields.items():
        if isinstance(value, dict) and name in _LISTS:
            found += _inside(Item(item.where, value), depth)
        elif name in _GROUPS and _has_objects(value):
            for group in item.children(name):
                tasks = _inside(group, depth)
                for task in tasks:
                    task.fields.setdefault("phase", group.text("name", "title", "id"))
                found += tasks
                empty_groups += [] if tasks else [group]
        elif _has_objects(value) and (words.status_of(name) or _LISTS.intersection(fold(name).split())):
            # In {"todo": […], "done": […]} the list gives the status.
            status = {"list name": name} if words.status_of(name) and name not in _LISTS else {}
            found += [Item(task.where, task.fields | status) for task in item.children(name)]
    return found or ([] if "title" in fields else empty_groups) or [item]


def _inside(item: Item, depth: int) -> list[Item]:
    return [task for task in unwrap(item, depth + 1) if task is not item]


def _has_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)
