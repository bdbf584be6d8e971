"""A Trello board's JSON export."""

import re
from collections.abc import Iterable

from boards.importers.reading import prose, words
from boards.importers.reading.items import Item
from boards.importers.records import BadPlan, Plan, Record, quoted, sections

_SEPARATOR = re.compile(r"[-_=—–\s]{3,}")
_CARD_URL = re.compile(r"(?:\[[^\[\]]{0,300}\]\()?https://trello\.com/c/(\w+)[^\s)]*(?: \"[^\"]{0,40}\"\))?")


def read(plan: Plan, items: Iterable[Item]) -> None:
    for board in items:
        board.where = "the board"
        lists = {column.text("id"): column for column in board.children("lists")}
        members = {member.text("id"): member.text("username") for member in board.children("members")}
        checklists: dict[str, list[tuple[str, str]]] = {}
        for checklist in sorted(board.children("checklists"), key=_place):
            checklists.setdefault(checklist.text("idCard"), []).append((checklist.text("name"), _ticks(checklist)))

        nowhere = Item(board.where, {})
        cards = board.children("cards")
        placed = [(lists.get(card.text("idList"), nowhere), card) for card in cards if _is_work(card)]
        numbers = {card.text("shortLink"): f"#{card.text('idShort')}" for card in cards}
        for column, card in sorted(placed, key=lambda pair: (_place(pair[0]), _place(pair[1]))):
            record = _record(plan, card, column, checklists.get(card.text("id"), []))
            record.tags = [*(members.get(member, "") for member in card.texts("idMembers")), *record.tags]
            prose.read(plan, record, _with_numbers(record.body, numbers))
            plan.records.append(record)
        if left_out := len(cards) - len(placed):
            plan.warnings.add("not work", f"Templates and separators are not cards: {left_out:,} left out.")


def _is_work(card: Item) -> bool:
    is_template = card.fields.get("isTemplate") is True
    return not (
        is_template or card.text("cardRole") in ("separator", "board") or _SEPARATOR.fullmatch(card.text("name"))
    )


def _with_numbers(text: str, numbers: dict[str, str]) -> str:
    return _CARD_URL.sub(lambda url: numbers.get(url[1], url[0]), text)


def _record(plan: Plan, card: Item, column: Item, checklists: list[tuple[str, str]]) -> Record:
    labels = [name for label in card.children("labels") if (name := label.text("name", "color"))]
    record = Record(
        card.where,
        card.text("idShort", "shortLink", "id"),
        card.text("name"),
        sections(("", card.text("desc")), *checklists),
        tags=labels,
        identity=card.text("id"),
    )
    words.read_status(plan, record, "done" if card.fields.get("dueComplete") is True else column.text("name"))
    words.read_labels(plan, record, labels)
    record.labels = labels + ([f"list:{column.text('name')}"] if column.text("name") else [])
    if card.fields.get("closed") is True or column.fields.get("closed") is True:
        words.archive(record)
    return record


def _ticks(checklist: Item) -> str:
    entries = sorted(checklist.children("checkItems"), key=_place)
    return "\n".join(f"- [{'x' if e.text('state') == 'complete' else ' '}] {e.text('name')}" for e in entries)


def _place(item: Item) -> float:
    try:
        return float(item.text("pos") or 0)
    except ValueError:
        raise BadPlan(f"{item.where}: pos is {quoted(item.text('pos'))}, not a number.") from None
