"""The ways a Markdown plan numbers its tasks, and which of them a file uses."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from boards.importers.reading.markdown.outline import Kind, Line
from boards.importers.reading.statements import Statements

_NUMBER = r"\d{1,9}[a-z]?(?:\.\d{1,9}[a-z]?){0,9}"
_T_ID = (
    r"T(?:ASK)?(?:-[A-Z]{1,6})?[-_]?\d{1,9}[a-zA-Z]{0,2}\d?(?:\.\d{1,9}[a-z]?|[-_][A-SU-Z][A-Z]{0,9}\d{0,3}\b){0,5}'?"
)
_CODE = r"[A-Z][A-Z0-9]{0,9}(?:-[A-Z]{1,9})?-\d{1,9}[a-z]?(?:\.\d{1,9}){0,5}"
_BEFORE = r"(?P<before>(?:[*_`~\s✅✔✓☑❌⏳🔄\ufe0f]|\[(?:P\d?|US\d+)\]){0,12})"
_AFTER = r"(?![^\W_]|\.\d)"


class Start(NamedTuple):
    """The beginning of a task's line, taken apart."""

    key: str
    last: str  # the other end, where the line stands for a range of ids
    before: str
    rest: str


@dataclass(frozen=True)
class Style:
    name: str
    box: re.Pattern[str]
    heading: re.Pattern[str]
    statements: Statements
    numbered: bool = False  # 2.1 is a part of 2, however the two are indented

    def match(self, line: Line) -> re.Match[str] | None:
        return (self.heading if line.kind is Kind.HEADING else self.box).match(line.text)

    def start(self, line: Line) -> Start | None:
        match = self.match(line)
        return Start(match["key"], match["last"] or "", match["before"], line.text[match.end() :]) if match else None


def _opening(key: str, word: str = r"(?:[Tt]ask\s+)?", check: str = "") -> re.Pattern[str]:
    return re.compile(rf"{_BEFORE}\[?{word}{check}(?P<key>{key})(?:[-–—](?P<last>{key}))?{_AFTER}\]?")


_TASK_WORD = r"(?i:task|tarea|tarefa|tâche|aufgabe)\s+#?"
# A bare number is an id only with a dot or a colon: "3 more servers" has none.
_NUMBERED_BOX = _opening(_NUMBER, rf"(?:{_TASK_WORD}|(?=\d+[a-z]?[.:)]))")

SPEC_KIT = Style("speckit", _opening(_T_ID), _opening(_T_ID), Statements(_T_ID))
NUMBERED = Style("kiro", _NUMBERED_BOX, _opening(_NUMBER, _TASK_WORD), Statements(_NUMBER, bare_numbers=True), True)
_STORY = _opening(r"\d{1,9}(?:[.-]\d{1,9}[a-z]?){1,3}", r"(?i:story)\s+")
STORY = Style("bmad", _STORY, _STORY, Statements(r"\d{1,9}(?:\.\d{1,9}[a-z]?){1,3}", bare_numbers=True))
CODED = Style("markdown", _opening(_CODE), _opening(_CODE), Statements(f"(?-i:{_CODE})"))


def choose_style(lines: list[Line]) -> tuple[Style, frozenset[Kind]] | None:
    """The style of the file's ids and the kinds of line that carry them, or None for a plain checklist."""
    carriers = frozenset({Kind.BOX, Kind.HEADING})
    candidates = [line for line in lines if line.kind in carriers]
    boxes = [line for line in candidates if line.kind is Kind.BOX]
    margin = min((line.depth for line in boxes), default=0)
    outer_boxes = sum(line.depth == margin for line in boxes)

    hits = {style: [line for line in candidates if style.match(line)] for style in (SPEC_KIT, NUMBERED, CODED)}
    # The boxes of a BMAD story are its steps and its criteria.
    stories = [line for line in candidates if line.kind is Kind.HEADING and STORY.match(line)]
    if stories and (stories[0].depth == 1 or len(hits[SPEC_KIT]) + len(hits[NUMBERED]) < len(stories)):
        return STORY, frozenset({Kind.HEADING})
    # Spec Kit plans end in checklists of FR-001 and the like, which may well outnumber the tasks.
    style = max(hits, key=lambda style: len(hits[style]) * (4 if style is SPEC_KIT else 1))
    found = hits[style]
    unmistakable = (style is SPEC_KIT and len(found) > 1) or (
        style is not CODED and any(line.kind is Kind.HEADING for line in found)
    )
    if found and (unmistakable or len(found) * 2 > outer_boxes):
        return style, carriers
    if sum(line.kind is Kind.BULLET and bool(SPEC_KIT.start(line)) for line in lines) > outer_boxes / 2:
        return SPEC_KIT, frozenset({Kind.BULLET})
    return None
