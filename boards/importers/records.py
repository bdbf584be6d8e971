"""What every reader yields, whatever the format."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from core.errors import Invalid


class BadPlan(Invalid):
    """The file cannot be imported as it is. The message names the cause and the place."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail, "bad_plan")


@dataclass(slots=True)
class Record:
    """One task as its file states it. Links name other records by the file's own ids."""

    where: str  # "line 12" or "item 3", for messages
    key: str  # empty where the file gives no id
    title: str
    body: str = ""
    status: str = "todo"
    priority: int = 0
    labels: list[str] = field(default_factory=list)
    waits_for: Sequence[str] = ()
    blocks: Sequence[str] = ()
    parents: Sequence[str] = ()
    inside: "Record | None" = None  # a parent known by place, which may have no id
    tags: Sequence[str] = ()  # words that pin the card if one is an agent's name
    assignee: str = ""  # an agent that the file asks for outright
    identity: str = ""  # what the tracker never changes about an item, so a retitled one is still known
    phase: int = 0
    section: int = 0  # the nearest heading
    parallel: bool = False
    position: int | None = None
    wave: int | None = None
    hold: str = ""
    not_before: datetime | None = None


class Warnings:
    """Collects warnings, and keeps only the first few of each kind so that a huge file cannot flood the answer."""

    SHOWN = 10

    def __init__(self) -> None:
        self._shown: dict[str, list[str]] = {}
        self._counts: dict[str, int] = {}

    def add(self, kind: str, message: str) -> None:
        self._counts[kind] = self._counts.get(kind, 0) + 1
        if self._counts[kind] <= self.SHOWN:
            self._shown.setdefault(kind, []).append(message)

    def lines(self) -> list[str]:
        lines = []
        for kind, messages in self._shown.items():
            lines += messages
            if self._counts[kind] > self.SHOWN:
                lines.append(f"{self._counts[kind] - self.SHOWN:,} more like that: {kind}.")
        return lines


@dataclass
class Plan:
    """A whole file, read."""

    format: str = ""
    name: str = ""  # the document's title, which helps to tell two plans with the same keys apart
    order: str = "priority"  # what the format means when no order is asked for
    laid_out: bool = False  # an export: its positions and waves are a board's own
    records: list[Record] = field(default_factory=list)
    warnings: Warnings = field(default_factory=Warnings)


def one_line(text: str) -> str:
    return " ".join(text.split())


def quoted(text: object) -> str:
    """A value from the file, short enough for a message."""
    shown = str(text)
    return repr(shown if len(shown) <= 60 else shown[:59] + "…")


def slug(text: str, length: int = 60) -> str:
    composed = unicodedata.normalize("NFC", text[: length * 4])
    return "-".join(re.findall(r"\w+", composed.lower()))[:length].rstrip("-")


def natural(key: str) -> list[str]:
    """A sort key under which 2.10 follows 2.9, and T45a lies between T045 and T046."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", key.lower())]


def sections(*parts: tuple[str, str]) -> str:
    """A body made of the (heading, text) parts that have any text."""
    return "\n\n".join(f"## {heading}\n\n{text}" if heading else text for heading, text in parts if text)


def oldest_first(records: list[Record]) -> None:
    """Turn round an export that lists the newest item first. Any other order was somebody's choice, and stays."""
    if all(natural(records[i].key) > natural(records[i + 1].key) for i in range(len(records) - 1)):
        records.reverse()
