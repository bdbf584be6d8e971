"""What every reader yields, whatever the format."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from boards.importers.meanings import Meanings
from core.errors import Invalid

#: A kind of `meanings.CHOICES` with the value that was not understood, or "" with a sentence.
Doubt = tuple[str, str]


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
    hold_reason: str = ""
    not_before: datetime | None = None
    context: Sequence[str] = ()  # the plan's header, then the text under each heading above the task
    named_waits: Sequence[str] = ()  # what it waits for in words, which may be another task's title
    doubts: Sequence[Doubt] = ()

    def link(self, refs: Sequence[str], *, waits: bool) -> None:
        if waits:
            self.waits_for = [*self.waits_for, *refs]
        else:
            self.blocks = [*self.blocks, *refs]

    def doubt(self, why: str, kind: str = "") -> None:
        """Has the card held, unless it turns out to be finished."""
        self.doubts = [*self.doubts, (kind, why)]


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
    meanings: Meanings = field(default_factory=Meanings)
    partial: bool = False  # one file of many, so a task that it lacks has not left the plan
    smallest_first: bool = False  # its tool gives the most urgent work the priority 1
    own_columns: bool = False  # the file names its columns as our docs do

    def not_understood(self, record: Record, kind: str, value: str) -> None:
        if self.meanings.get(kind, value) != "ignore":
            record.doubt(one_line(value.replace("\0", ""))[:200], kind)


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
