"""What one Markdown task says about itself: its title, tags and priority."""

import re
from dataclasses import dataclass, field

from boards.importers.reading import words
from boards.importers.reading.markdown.outline import Line
from boards.importers.reading.markdown.task_ids import Start
from boards.importers.records import Plan, Record

TICKS = "✅✔✓☑"
_LATE_BOX = re.compile(r"[\s:.)*_`—–-]*\[([ xX✓✔✅~/>!?-])\](?!\()")
_LEADING_TAG = re.compile(r"[\s:.)*_`~—–-]*(?:\\?\[([^\[\]\\]{1,2000})\\?\](?!\()|\((P)\)|(@[\w.-]+)(?=\s))")
_TRAILING_TAG = re.compile(r"(?<=\s)\[([^\[\]]{1,40})\]$")
_NOTE = re.compile(r"^.{41}|: .*[/.,]|:$")  # "[files: a.py, b.py]" is for the reader, and would be a useless label
_PUNCTUATION = re.compile(r"[\s:.)—–-]{0,9}")
_MENTION = re.compile(r"(?<![\w`/])@([\w.-]*\w)(?![\w/])")
_FIELD = re.compile(
    r"[*_]{0,2}(priority|parallel(?:izable)?|difficulty|complexity|agent|assignee|owner)[*_]{0,2}:[*_\s]*(.+)",
    re.I,
)


@dataclass(slots=True)
class Task:
    """A task's own line and the lines under it."""

    line: Line
    start: Start
    headings: tuple[Line, ...]
    parent: "Task | None" = None  # by indentation
    wrapped: list[str] = field(default_factory=list)  # the rest of the title
    details: list[Line] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join([self.start.rest, *self.wrapped])

    @property
    def mark(self) -> str:
        """What is in its box, which may also stand after the id. It is empty where the task has no box."""
        late = _LATE_BOX.match(self.start.rest)
        return late[1] if late and not self.line.mark.strip() else self.line.mark


def describe(plan: Plan, task: Task) -> Record:
    start = task.start
    title, tags = _title_and_tags(task)
    key = f"{start.key}-{start.last}" if start.last else start.key
    record = Record(f"line {task.line.number}", key, title or key, _body(task.details) if task.details else "")
    names = _MENTION.findall(title) if "@" in title else []
    for tag in tags:
        if tag.upper() in ("P", "PARALLEL"):
            record.parallel = True
        elif (priority := words.priority_in_label(tag)) is not None:
            record.priority = priority
        elif _NOTE.search(tag):
            record.body = f"{record.body}\n\n{tag}".lstrip()
        else:
            record.labels.append(tag)
    if task.line.optional:
        record.labels.append("optional")

    fields = {m[1].lower(): m[2] for line in reversed(task.details) if (m := _FIELD.match(line.text))}
    for name, value in fields.items():
        word = words.plain(value).partition(" ")[0]
        if name == "priority":
            words.read_priority(plan, record, value.strip("`*_ "))
        elif name.startswith("parallel"):
            record.parallel |= word in ("yes", "p", "true")
        elif name in ("difficulty", "complexity") and word:
            record.labels.append(f"{name}:{word}")
        else:
            names.append(value.strip("`*_ "))
    record.tags = [*record.labels, *names]
    return record


def _body(details: list[Line]) -> str:
    margin = min((len(line.raw) - len(line.raw.lstrip()) for line in details if line.raw), default=0)
    return "\n".join([line.raw[margin:] for line in details]).strip("\n").removesuffix("\n---").rstrip()


def _title_and_tags(task: Task) -> tuple[str, list[str]]:
    before, text = task.start.before, task.text
    tags = re.findall(r"\[(\w+)\]", before) if before else []
    for marker in ("**", "__", "~~", "`"):  # what opened before the id closes after it, or after the title
        if marker in before:
            text = text.replace(marker, "", 1)
    at = late.end() if (late := _LATE_BOX.match(text)) else 0
    while tag := _LEADING_TAG.match(text, at):
        tags.append(tag[1] or tag[2] or tag[3])
        at = tag.end()
    if at or task.start.key:
        text = text[at:]
        text = text[_PUNCTUATION.match(text).end() :]  # type: ignore[union-attr]
    text = text.strip(TICKS + "\ufe0f ")
    while text.endswith("]") and len(tags) < 100 and (tag := _TRAILING_TAG.search(text, max(0, len(text) - 42))):
        tags.append(tag[1])
        text = text[: tag.start()].rstrip()
    if text.startswith("**") and text.endswith("**") and text.count("**") == 2:
        text = text[2:-2]
    return text, [part.strip() for tag in tags for part in _parts(tag) if part.strip()]


def _parts(tag: str) -> list[str]:
    return [tag] if ":" in tag or len(tag) > 40 else tag.split(",")  # [US1, US2]
