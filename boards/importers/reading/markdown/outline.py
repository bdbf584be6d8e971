"""A Markdown file as the few kinds of line that matter to a plan.

A CommonMark parser is the wrong tool here: real plans indent against their own numbering, and it would take a deeply
indented task for code.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from boards.importers.records import BadPlan
from core.errors import TooLarge

MAX_LINES = 2_000_000  # each is kept in memory, so the limit on bytes alone would allow gigabytes


class Kind(Enum):
    HEADING = "heading"
    BOX = "box"
    BULLET = "bullet"
    PROSE = "prose"
    BLANK = "blank"
    CODE = "code"  # fenced or commented out: kept in a body, but never a task


@dataclass(slots=True)
class Line:
    number: int
    kind: Kind
    depth: int  # a heading's level, or any other line's indentation
    raw: str
    text: str = ""  # what follows the bullet, box or hashes
    mark: str = ""  # what is in the box
    optional: bool = False


_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_MARKER = r"(?:[-*+•–]|(\d{1,9})[.)])"
# As in a plan that was copied from a terminal.
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
BOX = re.compile(
    rf"(?:{_MARKER}\s*)?\\?\[(\s{{0,3}}|\s?[xX✓✔✅~\-/>!?]\ufe0f?\s?)\\?\](?![(\[]\S*\))(\\?\*(?=\s))?\s*(.*)"
)
_BULLET = re.compile(rf"{_MARKER}\s+(.*)")
_FENCE = re.compile(r"(?:[-*+]\s+)?(`{3,}(?=[^`]*$)|~{3,})")


def scan(text: Iterable[str]) -> list[Line]:
    lines: list[Line] = []
    closer, opened = "", 0
    for number, raw in enumerate(text, 1):
        if number > MAX_LINES:
            raise TooLarge(f"The plan is longer than the limit of {MAX_LINES:,} lines. Import it in parts.")
        raw = _COLOUR.sub("", raw).rstrip()
        content = raw.lstrip()
        depth = len(raw[: len(raw) - len(content)].expandtabs(4))
        line = Line(number, Kind.CODE, depth, raw)
        if closer:
            if closer in content if closer == "-->" else content.startswith(closer) and not content.strip(closer[0]):
                closer = ""
        elif fence := _FENCE.match(content):
            closer, opened = fence[1], number
        elif content.startswith("<!--"):
            closer, opened = "" if "-->" in content else "-->", number
        else:
            _classify(line, content)
        lines.append(line)
    if closer and any(BOX.match(line.raw.lstrip()) for line in lines[opened:]):
        raise BadPlan(f"line {opened}: this block is never closed with {closer[:9]}, and hides the tasks after it.")
    return lines


def _classify(line: Line, content: str) -> None:
    if not content:
        line.kind = Kind.BLANK
    elif line.depth < 4 and (heading := _HEADING.match(content)):
        line.kind, line.depth, line.text = Kind.HEADING, len(heading[1]), heading[2]
        if box := BOX.match(line.text):
            line.mark, line.text = box[2] or " ", box[4]
    elif box := BOX.match(content):
        line.kind, line.mark, line.optional, line.text = Kind.BOX, box[2] or " ", bool(box[3]), box[4]
    elif bullet := _BULLET.match(content):
        line.kind, line.text = Kind.BULLET, bullet[2]
    else:
        line.kind, line.text = Kind.PROSE, content
