"""JSON documents and JSON Lines as a stream of items, whose fields are checked as they are read."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TextIO

import orjson

from boards.importers.records import BadPlan

_NOT_SPACE = re.compile(r"\S")
_LIST_ENTRY = re.compile(r'\s*"((?:[^"]|"")*)"\s*(?=[,;\n]|$)|([^,;\n]+)')


def split_list(cell: str) -> list[str]:
    """The entries of "a, b; c". An entry in double quotes may hold those separators."""
    if '"' not in cell and ";" not in cell and "\n" not in cell:
        return [entry for part in cell.split(",") if (entry := part.strip())]
    entries = (inside.replace('""', '"') or bare.strip() for inside, bare in _LIST_ENTRY.findall(cell))
    return [entry for entry in entries if entry]


class Item:
    """A JSON object or a table's row. A missing or null field reads as empty."""

    __slots__ = ("fields", "where")

    def __init__(self, where: str, fields: Any) -> None:
        if not isinstance(fields, dict):
            raise BadPlan(f"{where}: expected a JSON object.")
        self.where = where
        self.fields: dict[str, Any] = fields

    def raw(self, name: str) -> str:
        value = self.fields.get(name)
        return value if isinstance(value, str) else self._scalar(name, value)

    def text(self, *names: str) -> str:
        """The first of the fields that has a value."""
        for name in names:
            if name in self.fields and (value := self.raw(name).strip()):
                return value
        return ""

    def key(self, *names: str) -> str:
        """A tracker gives every item an id, so a row without one is something else, such as a total."""
        if key := self.text(*names):
            return key
        raise BadPlan(f"{self.where}: {names[0].replace('_', ' ')} is missing.")

    def texts(self, name: str, inner: str = "name") -> list[str]:
        """A list of words, each given plainly or as the `inner` field of an object."""
        texts = []
        for entry in self.entries(name):
            if not isinstance(entry, str):
                entry = self._scalar(name, entry.get(inner) if isinstance(entry, dict) else entry)
            if text := entry.strip():
                texts.append(text)
        return texts

    def lines(self, name: str) -> str:
        """Text that may be given as a list of lines."""
        return "\n".join(self.texts(name)) if isinstance(self.fields.get(name), list) else self.text(name)

    def children(self, name: str) -> list["Item"]:
        return [Item(f"{self.where}, {name} {n}", entry) for n, entry in enumerate(self.entries(name), 1)]

    def entries(self, name: str) -> list[Any]:
        value = self.fields.get(name)
        if value is None:
            return []
        if isinstance(value, str):
            return split_list(value)
        if isinstance(value, dict):  # GraphQL wraps its lists
            value = value.get("nodes", value) or []
        return value if isinstance(value, list) else [value]

    def _scalar(self, name: str, value: Any) -> str:
        if isinstance(value, (dict, list)):
            raise BadPlan(f"{self.where}: {name} must be text or a number.")
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return "" if value is None else str(value)


def read_items(text: TextIO) -> Iterator[Item]:
    """The lines of a JSON Lines file, the entries of an array, or a document's one object."""
    lines = ((number, line) for number, line in enumerate(text, 1) if not line.isspace())
    number, line = next(lines, (0, ""))
    if line.lstrip().startswith("{") and line.rstrip().endswith("}"):
        for at, entry in chain([(number, line)], lines):
            yield from (Item(f"line {at}", value) for value in _parse(entry, at))
        return
    documents = _parse(line + text.read(), number)
    if len(documents) == 1 and not isinstance(documents[0], list):
        yield Item(f"line {number}", documents[0])
        return
    for at, fields in enumerate(_flat(_flat(documents)), 1):  # gh api --slurp nests its pages
        yield Item(f"item {at}", fields)


def _flat(values: Iterable[Any]) -> Iterator[Any]:
    return chain.from_iterable(value if isinstance(value, list) else [value] for value in values)


def _parse(text: str, first_line: int) -> list[Any]:
    """The values in the text. `gh api --paginate` writes its pages back to back."""
    try:
        try:
            return [orjson.loads(text.rstrip())]
        except orjson.JSONDecodeError as error:
            if "after document" not in error.msg:
                raise
        values, at = [], 0
        while start := _NOT_SPACE.search(text, at):
            at = json.JSONDecoder().raw_decode(text, start.start())[1]
            values.append(orjson.loads(text[start.start() : at]))
        return values
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise BadPlan(f"line {line}, column {error.colno}: this is not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise BadPlan(f"line {first_line}: this JSON is nested too deeply, or has too long a number.") from None
