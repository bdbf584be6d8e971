"""A Markdown file as the few kinds of line that matter to a plan.

A CommonMark parser is the wrong tool here: real plans indent against their own numbering, and it would take a deeply
indented task for code.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from itertools import islice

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
_WORD_MARKS = "(?i:done|todo|wip|blocked|skip(?:ped)?|deferred|in progress)"
#: After a bullet, any one sign or letter is a mark, known or not. "[P]" is a tag, and "[1]" a footnote.
MARK = rf"\s{{0,3}}|\s?(?:[^\s\[\]\\\dP]\ufe0f?|{_WORD_MARKS})\s?"
BOX = re.compile(rf"(?:{_MARKER}\s*|(?=\\?\[[\sxX✓✔✅~\-/>!?\]]))\\?\[({MARK})\\?\](?![(\[]\S*\))(\\?\*(?=\s))?\s*(.*)")
_BULLET = re.compile(rf"{_MARKER}\s+(.*)")
_FENCE = re.compile(r"(?:[-*+]\s+)?(`{3,}(?=[^`]*$)|~{3,})")
_LANGUAGE = re.compile(r"[\w+#-]+")
_TASK_HEADING = re.compile(r"#+ +\W*(?:Task |Story |T)\d")


def scan(text: Iterable[str]) -> list[Line]:
    raws = list(islice(text, MAX_LINES + 1))
    if len(raws) > MAX_LINES:
        raise TooLarge(f"The plan is longer than the limit of {MAX_LINES:,} lines. Import it in parts.")
    # Writers put one fenced block inside another without lengthening the outer fence. Markdown has no such
    # nesting, so its own reading counts where nesting leaves a block open.
    for nesting in (True, False):
        lines, closer, opened = _scan(raws, nesting)
        if not closer:
            return lines
    if any(BOX.match(line.raw.lstrip()) or _TASK_HEADING.match(line.raw) for line in lines[opened:]):
        raise BadPlan(f"line {opened}: this block is never closed with {closer[:9]}, and hides the tasks after it.")
    return lines


def _scan(raws: list[str], nesting: bool) -> tuple[list[Line], str, int]:
    """Also returns what would close the block that is open at the end, and its first line."""
    lines: list[Line] = []
    closer, opened, inner = "", 0, 0
    for number, raw in enumerate(raws, 1):
        raw = (_COLOUR.sub("", raw) if "\x1b" in raw else raw).replace("\xa0", " ").rstrip()
        content = raw.lstrip()
        depth = len(raw[: len(raw) - len(content)].expandtabs(4))
        line = Line(number, Kind.CODE, depth, raw)
        if closer == "-->":
            closer = "" if closer in content else closer
        elif closer:
            if content.startswith(closer) and not content.strip(closer[0]):
                closer, inner = (closer, inner - 1) if inner else ("", 0)
            elif nesting and content.startswith(closer) and _LANGUAGE.fullmatch(content, len(closer)):
                inner += 1
        elif fence := _FENCE.match(content):
            closer, opened = fence[1], number
        elif content.startswith("<!--"):
            closer, opened = "" if "-->" in content else "-->", number
        else:
            _classify(line, content)
        lines.append(line)
    return lines, closer, opened


def _classify(line: Line, content: str) -> None:
    if not content:
        line.kind = Kind.BLANK
    elif line.depth < 4 and (heading := _HEADING.match(content)):
        line.kind, line.depth, line.text = Kind.HEADING, len(heading[1]), heading[2]
        if box := BOX.match(line.text):
            line.mark, line.text = box[2] or " ", box[4]
    elif (box := BOX.match(content)) and not box[4].startswith("= "):  # "[x] = done" is a legend
        line.kind, line.mark, line.optional, line.text = Kind.BOX, box[2] or " ", bool(box[3]), box[4]
    elif bullet := _BULLET.match(content):
        line.kind, line.text = Kind.BULLET, bullet[2]
    else:
        line.kind, line.text = Kind.PROSE, content
