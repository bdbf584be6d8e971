"""Any list of tasks whose fields `columns` can name: an export, a file typed by hand, Asana, Azure DevOps and so on."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import orjson

from boards.importers.reading import columns, dates, prose, words
from boards.importers.reading.items import Item
from boards.importers.reading.tables import column_name
from boards.importers.records import BadPlan, Plan, Record, quoted, sections

_LABEL_COLUMNS = ("phase", "story", "difficulty", "type", "milestone")
_BASIC = frozenset({"key", "title", "body", "status", "priority", "labels", "blocked_on"})
_ORDERS = {"priority": "priority", "sequential": "sequential", "waves": "phases"}
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,10})(?:[.,]0{1,2})?")
_NUMERIC = re.compile(r"[-+\d.,]+")
_ABOUT_ORDER = re.compile(r"depend|block|bloq|predec|prereq|wait|abhang|^\?(?:after|needs)$")
_STATES = {
    "azure": {"approved": "ready", "committed": "in_progress"},
    "asana": {"untitled section": "todo", "no section": "todo"},
}


def read(plan: Plan, items: Iterable[Item]) -> None:
    """Reads JSON objects, whose fields still have the file's own names."""
    read_fields(plan, _renamed(plan, items))


def _renamed(plan: Plan, items: Iterable[Item], parent: str = "") -> Iterator[Item]:
    @lru_cache(maxsize=256)
    def resolve(names: tuple[str, ...]) -> tuple[str, ...]:
        given = [column_name(name) for name in names]
        note_columns(plan, given)
        return tuple(columns.resolve(given, plan.meanings))

    for item in items:
        names = tuple(item.fields)
        if (fields := resolve(names)) != names or parent:
            given, item.fields = item.fields, {"parent": parent} if parent else {}
            for field, value in zip(fields, given.values(), strict=True):
                if value not in (None, "", []):
                    many = field in item.fields and field != "parent"
                    item.fields[field] = (
                        item.entries(field) + Item("", {field: value}).entries(field) if many else value
                    )
        yield item
        if item.fields.get("subtasks") and any(isinstance(entry, dict) for entry in item.entries("subtasks")):
            key = item.text("key", "title")
            yield from _renamed(plan, item.children("subtasks"), key)


def note_columns(plan: Plan, names: list[str]) -> None:
    """A file with our own column names follows our docs. Of any other, the priority's direction is not known."""
    named = set(names)
    # Variants of Ralph have other layouts, but keep its field `passes` and its scale.
    plan.smallest_first |= plan.format in ("azure", "ralph") or "passes" in named
    plan.own_columns |= bool(named & {"key", "blocked_on", "board_order"}) or named <= set(columns.OWN)


def read_fields(plan: Plan, items: Iterable[Item]) -> None:
    reader = _Reader(plan)
    for item in items:
        plan.records.append(reader.record(item))
    reader.finish()


class _Reader:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._phases: dict[str, int] = {}
        self._unread: dict[str, None] = {}
        self._board_order = ""
        self._levels: dict[int, Record] = {}
        self._numbered: list[Record] = []

    def record(self, item: Item) -> Record:
        plan = self.plan
        record = Record(
            item.where, item.text("key"), item.text("title"), item.raw("body"), labels=_list(item, "labels")
        )
        if "blocked_on" in item.fields:
            record.waits_for = self._refs(item, "blocked_on")
        if "status" in item.fields:
            word = "".join(_one(item, "status"))
            words.read_status(plan, record, word, _STATES.get(plan.format, {}).get(word.lower()))
        if "priority" in item.fields:
            self._read_priority(item, record)
        if not _BASIC.issuperset(item.fields):
            self._read_rest(item, record)
        if not plan.own_columns:
            prose.read(plan, record, record.body)
            if plan.format == "gitlab":
                words.read_labels(plan, record, list(record.labels))
        return record

    def _refs(self, item: Item, name: str) -> list[str]:
        refs = _list(item, name, "id")
        is_export = "board_order" in item.fields
        return [ref for ref in refs if is_export or ref[-1].isdigit() or not words.says_nothing(ref)]

    def _read_priority(self, item: Item, record: Record) -> None:
        text = item.text("priority")
        if self.plan.meanings.get("priority", text) or not _NUMERIC.fullmatch(text):
            words.read_priority(self.plan, record, text)
        elif text != "-":
            record.priority = _whole_number(item, "priority", text, " or urgent, high, medium, low or none") or 0
            self._numbered.append(record)

    def _read_rest(self, item: Item, record: Record) -> None:
        fields = item.fields
        record.labels += [f"{name}:{value}" for name in _LABEL_COLUMNS if name in fields for value in _one(item, name)]
        record.blocks, record.parents = self._refs(item, "blocks"), _one(item, "parent")
        record.position = _whole_number(item, "position", item.text("position"))
        record.wave = _whole_number(item, "wave", item.text("wave"))
        record.hold = item.text("hold").lower() or record.hold
        record.hold_reason = item.raw("hold_reason") if record.hold else record.hold_reason
        record.not_before = dates.moment(item.text("not_before"), item.where)
        record.tags = _list(item, "people")
        if self.plan.own_columns or self.plan.format in ("csv", "jsonl"):
            record.assignee = "".join(_one(item, "assignee"))
        else:
            record.tags += _list(item, "assignee")
        if "criteria" in fields:
            record.body = sections(("", record.body), ("Acceptance criteria", item.lines("criteria")))
        if phase := item.text("phase"):
            record.phase = self._phases.setdefault(phase.lower(), len(self._phases) + 1)
        self._board_order = self._board_order or item.text("board_order").lower()
        self._read_completion(item, record)
        self._read_relations(item, record)
        for name in fields:
            if name.startswith(columns.UNREAD):
                self._check_unread(item, name, record)
            elif name.startswith("title_"):
                level = int(name[-1])
                record.title, record.inside = item.text(name), self._levels.get(level - 1)
                self._levels = {n: above for n, above in self._levels.items() if n < level} | {level: record}

    def _read_completion(self, item: Item, record: Record) -> None:
        """The column holds a yes or no, or the date of completion."""
        if text := item.text("completed"):
            finished = words.yes_or_no(text)
            if finished is None and not re.search(r"\d[-/.]\w+[-/.]\d|\d{4}", text):
                words.read_status(self.plan, record, text)
            elif finished is not False and record.status != "cancelled":
                record.status, record.hold = "done", ""
        if (archived := item.text("archived")) and words.yes_or_no(archived) is not False:
            words.archive(record)

    def _read_relations(self, item: Item, record: Record) -> None:
        """Plane lists each relation on both of its items, with a direction."""
        for relation in _decoded(item, "relations"):
            if not isinstance(relation, dict):
                if _ABOUT_ORDER.search(str(relation).lower()):
                    self.plan.not_understood(record, "column", "relations")
                continue
            link = Item(item.where, relation)
            kind, incoming = link.text("type"), link.text("direction") == "incoming"
            if kind in ("blocked_by", "blocking"):
                record.link([link.text("issue")], waits=(kind == "blocked_by") != incoming)

    def _check_unread(self, item: Item, name: str, record: Record) -> None:
        """A column that is not read may still be the one that says that this task is finished, or has to wait."""
        self._unread[name[1:]] = None
        value = item.fields[name]
        if _ABOUT_ORDER.search(name):
            telling = bool(value) and not words.says_nothing(str(value)) and words.yes_or_no(str(value)) is not False
        else:
            status = isinstance(value, str) and len(value) < 40 and (value == "100%" or words.status_of(value))
            unstated = "status" not in item.fields and "completed" not in item.fields
            telling = unstated and status in (True, "done", "cancelled", "blocked", "in_progress", "deferred")
        if telling:
            self.plan.not_understood(record, "column", name[1:])

    def finish(self) -> None:
        plan = self.plan
        if self._unread and plan.format in ("csv", "jsonl"):
            names = ", ".join(quoted(name) for name in list(self._unread)[:20])
            plan.warnings.add("unread columns", f"These columns are not imported: {names}.")
        if self._board_order and self._board_order not in _ORDERS:
            raise BadPlan(f"board_order is {quoted(self._board_order)}; use one of {', '.join(_ORDERS)}.")
        has_waves = any(record.wave is not None for record in plan.records)
        plan.order = _ORDERS.get(self._board_order, "phases" if has_waves else "priority")
        plan.laid_out = bool(self._board_order)
        plan.records.sort(key=lambda record: (record.position is None, record.position or 0))
        if not plan.laid_out:
            self._turn_priorities()

    def _turn_priorities(self) -> None:
        numbers = {record.priority for record in self._numbered}
        scale = self.plan.meanings.get("scale", "priority")
        if scale == "smallest_first" or (not scale and self.plan.smallest_first):
            top = max([4, *numbers]) + 1
            for record in self._numbered:
                record.priority = top - record.priority
        elif not scale and not self.plan.own_columns and len(numbers) > 1 and min(numbers) >= 0:
            for record in self._numbered:
                self.plan.not_understood(record, "scale", "priority")


def _decoded(item: Item, name: str) -> list[Any]:
    """A cell may hold a list as JSON."""
    value = item.fields.get(name)
    if isinstance(value, str) and value.startswith("[") and "board_order" not in item.fields:
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError:
            if value.endswith("]") and value.count("[") == 1:
                return [entry.strip(" '\"") for entry in value[1:-1].split(",")]
    return item.entries(name)


def _list(item: Item, name: str, inner: str = "name") -> list[str]:
    if name not in item.fields:
        return []
    item.fields[name] = entries = _decoded(item, name)
    if entries and isinstance(entries[0], dict) and not entries[0].get(inner):
        inner = next((one for one in ("key", "number", "login", "title") if one in entries[0]), inner)
        if inner not in entries[0] and name != "people":
            raise BadPlan(f"{item.where}: the entries of {name} have no {inner}.")
    return item.texts(name, inner)


def _one(item: Item, name: str) -> list[str]:
    """The whole cell, since a title or a name may have a comma in it."""
    if isinstance(item.fields.get(name), (dict, list)):
        return item.texts(name)[:1]
    return [text] if (text := item.text(name)) else []


def _whole_number(item: Item, name: str, text: str, alternatives: str = "") -> int | None:
    if not text:
        return None
    match = _WHOLE_NUMBER.fullmatch(text)
    if not match or abs(int(match[1])) >= 2**31:
        raise BadPlan(f"{item.where}: {name} is {quoted(text)}; use a whole number{alternatives}.")
    return int(match[1])
