"""Dispatcher's own CSV and JSON Lines, as `export_cards` writes them or a person types them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from boards.importers.reading import words
from boards.importers.reading.items import Item
from boards.importers.reading.tables import TITLE_COLUMNS, column_name
from boards.importers.records import BadPlan, Plan, Record, quoted

_SYNONYMS = {
    "id": "key",
    "description": "body",
    "details": "body",
    "state": "status",
    "tags": "labels",
    "label": "labels",
    "agent": "assignee",
    **dict.fromkeys(("blocked_by", "blockedon", "depends_on", "dependson", "dependencies", "depends"), "blocked_on"),
    **dict.fromkeys(TITLE_COLUMNS, "title"),
}
_LABEL_COLUMNS = ("phase", "story", "difficulty")
COLUMNS = (
    *("key", "title", "status", "priority", "labels", "blocked_on", "assignee", "hold", "not_before"),
    *("position", "wave", "board_order", "body"),
)
_KNOWN = {*COLUMNS, *_LABEL_COLUMNS, "parent"}
_ORDERS = {"priority": "priority", "sequential": "sequential", "waves": "phases"}
_WHOLE_NUMBER = re.compile(r"([+-]?\d{1,10})(?:[.,]0{1,2})?")

_name_of = lru_cache(maxsize=256)(column_name)


def read(plan: Plan, items: Iterable[Item]) -> None:
    phases: dict[str, int] = {}
    ignored: dict[str, None] = {}
    board_order = ""
    for item in items:
        if not _KNOWN.issuperset(item.fields):
            _rename_fields(item, ignored)
        record = _record(item)
        if phase := item.text("phase"):
            record.phase = phases.setdefault(phase.lower(), len(phases) + 1)
        board_order = board_order or item.text("board_order").lower()
        plan.records.append(record)

    if ignored:
        names = ", ".join(quoted(name) for name in list(ignored)[:20])
        plan.warnings.add("unread columns", f"These columns are not imported: {names}.")
    if board_order and board_order not in _ORDERS:
        raise BadPlan(f"board_order is {quoted(board_order)}; use one of {', '.join(_ORDERS)}.")
    has_waves = any(record.wave is not None for record in plan.records)
    plan.order = _ORDERS.get(board_order, "phases" if has_waves else "priority")
    plan.laid_out = bool(board_order)
    plan.records.sort(key=lambda record: (record.position is None, record.position or 0))


def _rename_fields(item: Item, ignored: dict[str, None]) -> None:
    given = {_name_of(name): value for name, value in item.fields.items()}
    item.fields = {name: value for name, value in given.items() if name in _KNOWN}
    for name, value in given.items():
        if name in _SYNONYMS and _SYNONYMS[name] not in item.fields:
            item.fields[_SYNONYMS[name]] = value
        elif name not in _KNOWN:
            ignored[name] = None


def _record(item: Item) -> Record:
    labels = item.texts("labels")
    labels += [f"{name}:{value}" for name in _LABEL_COLUMNS if name in item.fields and (value := item.text(name))]
    record = Record(
        item.where,
        item.text("key"),
        item.text("title"),
        item.raw("body"),
        priority=_priority(item),
        labels=labels,
        waits_for=item.texts("blocked_on") or (),
        parents=item.texts("parent") or (),
        assignee=item.text("assignee"),
        position=_whole_number(item, "position"),
        wave=_whole_number(item, "wave"),
        hold=item.text("hold").lower(),
        not_before=words.moment(item.text("not_before"), item.where),
    )
    status = words.status_of(item.text("status") or "todo")
    if status is None:
        raise BadPlan(
            f"{item.where}: the status {quoted(item.text('status'))} is unknown. "
            "Use backlog, open, todo, ready, in_progress, in_review, blocked, done or cancelled."
        )
    words.set_status(record, status)
    return record


def _priority(item: Item) -> int:
    named = words.priority_of(item.text("priority"))
    if named is not None:
        return named
    return _whole_number(item, "priority", " or urgent, high, medium, low or none") or 0


def _whole_number(item: Item, name: str, alternatives: str = "") -> int | None:
    text = item.text(name) if name in item.fields else ""
    if not text:
        return None
    match = _WHOLE_NUMBER.fullmatch(text)
    if not match or abs(int(match[1])) >= 2**31:
        raise BadPlan(f"{item.where}: {name} is {quoted(text)}; use a whole number{alternatives}.")
    return int(match[1])
