"""Reads rows of model, role and score from CSV, JSON or JSON Lines."""

import io
import math
import re
from collections.abc import Iterable
from pathlib import Path

from agents.scores import fold_role
from boards.importers.reading.items import Item, read_items
from boards.importers.reading.tables import HEADER_WITHIN_LINES, column_name, find_header, read_rows
from core import limits
from core.errors import Invalid, TooLarge

_COLUMNS = {"model", "role", "score"}
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def read_scores(path: Path) -> list[tuple[str, str, float]]:
    if path.stat().st_size > limits.SCORES_BYTES:
        raise TooLarge(f"The file is over the limit of {limits.SCORES_BYTES // 2**20} MB.")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("This is not UTF-8 text. Save the file as UTF-8.") from None
    scores: dict[tuple[str, str], float] = {}
    for item in _items(text):
        model, role = _word(item, "model").lower(), fold_role(_word(item, "role"))
        if scores.setdefault((model, role), score := _number(item)) != score:
            raise Invalid(f"{item.where}: an earlier row gives '{model}' another score for '{role}'.")
    if not scores:
        raise Invalid("The file has no scores.")
    return [(model, role, score) for (model, role), score in scores.items()]


def _items(text: str) -> Iterable[Item]:
    if text.lstrip().startswith(("[", "{")):
        found = (row for item in read_items(io.StringIO(text)) for row in item.children("scores") or [item])
        return (Item(row.where, {column_name(name): value for name, value in row.fields.items()}) for row in found)
    header = find_header(text.split("\n", HEADER_WITHIN_LINES), lambda name: name if name in _COLUMNS else "")
    if missing := _COLUMNS.difference(header.columns if header else ()):
        raise Invalid(f"The file needs a header with model, role and score. Missing: {', '.join(sorted(missing))}.")
    assert header
    return read_rows(io.StringIO(text), header, header.columns)


def _word(item: Item, name: str) -> str:
    if len(word := item.key(name)) > limits.KEY or "\0" in word:
        raise Invalid(f"{item.where}: the {name} is over {limits.KEY} characters, or has a NUL character.")
    return word


def _number(item: Item) -> float:
    cell = item.key("score").removesuffix("%").strip()
    if _THOUSANDS_OR_DECIMALS.fullmatch(cell):
        raise Invalid(f"{item.where}: the comma in '{cell}' could mark thousands or decimals. Use a point, or nothing.")
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise Invalid(f"{item.where}: the score '{cell[:50]}' is not a number.")
    return number
