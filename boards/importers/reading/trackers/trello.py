"""A Trello board's JSON export."""

from collections.abc import Iterable

from boards.importers.reading import words
from boards.importers.reading.items import Item
from boards.importers.records import BadPlan, Plan, Record, quoted, sections


def read(plan: Plan, items: Iterable[Item]) -> None:
    for board in items:
        board.where = "the board"
        lists = {column.text("id"): column for column in board.children("lists")}
        members = {member.text("id"): member.text("username") for member in board.children("members")}
        checklists: dict[str, list[tuple[str, str]]] = {}
        for checklist in sorted(board.children("checklists"), key=_place):
            checklists.setdefault(checklist.text("idCard"), []).append((checklist.text("name"), _ticks(checklist)))

        nowhere = Item(board.where, {})
        placed = [(lists.get(card.text("idList"), nowhere), card) for card in board.children("cards")]
        for column, card in sorted(placed, key=lambda pair: (_place(pair[0]), _place(pair[1]))):
            record = _record(card, column, checklists.get(card.text("id"), []))
            record.tags = [*(members.get(member, "") for member in card.texts("idMembers")), *record.tags]
            plan.records.append(record)


def _record(card: Item, column: Item, checklists: list[tuple[str, str]]) -> Record:
    labels = [name for label in card.children("labels") if (name := label.text("name", "color"))]
    record = Record(
        card.where,
        card.text("idShort", "shortLink", "id"),
        card.text("name"),
        sections(("", card.text("desc")), *checklists),
        priority=words.priority_in_labels(labels),
        labels=labels + ([f"list:{column.text('name')}"] if column.text("name") else []),
        tags=labels,
        identity=card.text("id"),
    )
    words.set_status(record, "done" if card.fields.get("dueComplete") is True else _status(column.text("name")))
    if card.fields.get("closed") is True or column.fields.get("closed") is True:
        words.archive(record)
    return record


def _status(list_name: str) -> str:
    """Lists have names like "Done (March)" and "Sprint backlog"."""
    parts = words.plain(list_name).split()
    guesses = (list_name, " ".join(parts[:2]), "".join(parts[:1]), "backlog" if "backlog" in parts else "")
    return next(filter(None, map(words.status_of, guesses)), "todo")


def _ticks(checklist: Item) -> str:
    entries = sorted(checklist.children("checkItems"), key=_place)
    return "\n".join(f"- [{'x' if e.text('state') == 'complete' else ' '}] {e.text('name')}" for e in entries)


def _place(item: Item) -> float:
    try:
        return float(item.text("pos") or 0)
    except ValueError:
        raise BadPlan(f"{item.where}: pos is {quoted(item.text('pos'))}, not a number.") from None
