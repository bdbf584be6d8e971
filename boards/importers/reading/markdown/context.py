"""The text around a plan's tasks: what an agent needs to know of the plan, and which tasks must fail first."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from boards.importers.reading.markdown.outline import Line
from boards.importers.reading.markdown.task_text import Task
from boards.importers.records import Record

MOST_CHARACTERS = 12_000
_STANDING_RULES = re.compile(r"\b(?:notes?|constraints?|rules|conventions|guidelines|important)\b", re.I)
_FAILS_FIRST = re.compile(
    r"\b(?:must|should|will|to|they|tests?) (?:initially |all )?fail\b(?! (?:if|when|with|on|for|gracefully))"
    r"|\bfail(?:s|ing)? (?:first|initially|before)|\btests?[ -]first|\bfailing (?:\w+ )?tests?"
    r"|\b(?:and|confirm) failing|expected failures|(?-i:\bRED\b)"
    r"|\btests? (?:\w+ ){0,3}before (?:any |the )?implement",
    re.I,
)
_TEST_DRIVEN = re.compile(r"\bTDD\b")
_ABOUT_TESTS = re.compile(r"test(?<!latest)|spec(?![a-z]|/\d|\.md)|テスト|测试|prueba")
_MAKES_THEM_PASS = re.compile(r"\W*(?:implement|fix|make|refactor|run|green)\b|.*\bGREEN\b", re.I)


@dataclass(slots=True)
class Section:
    """A heading, or the top of the file, with the lines under it that belong to no task."""

    headings: tuple[Line, ...]
    lines: list[Line] = field(default_factory=list)

    @property
    def text(self) -> str:
        lines = [line.raw for line in (*self.headings[-1:], *self.lines) if line.raw != "---"]
        return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def add_context(described: list[tuple[Task, Record]], sections: list[Section]) -> None:
    """A section without tasks is part of the nearest one around it that has some."""
    with_tasks = {heading.number for task, _ in described for heading in task.headings}
    first = described[0][0]
    shared = {heading.number for heading in first.headings if heading.depth == 1}
    parts: defaultdict[int, list[str]] = defaultdict(list)
    for section in sections:
        own = section.headings[-1] if section.headings else None
        owner = next((h.number for h in reversed(section.headings) if h.number in with_tasks), 0)
        is_aside = own and own.number != owner and own.number > first.line.number and (not owner or owner in shared)
        if not is_aside or _STANDING_RULES.search(own.text):  # type: ignore[union-attr]
            parts[owner].append(section.text)
    texts = {number: _cut("\n\n".join(filter(None, some))) for number, some in parts.items()}
    everywhere = any(_FAILS_FIRST.search(section.text) for section in sections)

    known: dict[int, tuple[tuple[str, ...], bool]] = {}
    for task, record in described:
        number = task.headings[-1].number if task.headings else 0
        if number not in known:
            context = tuple(filter(None, (texts.get(n) for n in (0, *(heading.number for heading in task.headings)))))
            known[number] = context, _asks_for_failing_tests(task.headings, texts.get(number, ""), everywhere)
        record.context, asked = known[number]
        if _ABOUT_TESTS.search(record.title.lower()) and not _MAKES_THEM_PASS.match(record.title):
            own_text = f"{task.text}\n{record.body}"
            if asked or _FAILS_FIRST.search(own_text) or _TEST_DRIVEN.search(task.text):
                record.labels.append("tests-first")


def _asks_for_failing_tests(headings: tuple[Line, ...], text: str, said_somewhere: bool) -> bool:
    titles = [heading.text for heading in headings if heading.depth > 1]
    if _FAILS_FIRST.search(text) or any(_FAILS_FIRST.search(title) for title in titles):
        return True
    nearest = titles[-1] if titles else ""
    return bool(_TEST_DRIVEN.search(nearest) or (said_somewhere and re.match(r"\W*tests? for\b", nearest, re.I)))


def _cut(text: str) -> str:
    text = text.replace("\0", "")
    return text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + " [cut: the plan's file has the rest]"
