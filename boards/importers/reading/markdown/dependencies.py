"""The order that a Markdown plan states: in a task's own words, in a closing section, or as Kiro's graph of waves."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property

import orjson

from boards.importers.reading import prose
from boards.importers.reading.items import Item
from boards.importers.reading.markdown.context import Section
from boards.importers.reading.markdown.outline import Kind, Line
from boards.importers.reading.markdown.task_ids import SPEC_KIT, Style
from boards.importers.reading.markdown.task_text import Task
from boards.importers.reading.statements import Span
from boards.importers.records import BadPlan, Plan, Record, natural
from core import limits

MAX_STATED = 10 * limits.DEPENDENCIES  # counted before repeats are dropped
_ABOUT_DEPENDENCIES = re.compile(r"d[eé]pend|abhäng|依存|依赖", re.I)
# The plan's own order already puts a task after these.
_EARLIER_WORK = re.compile(
    r"\b(?:phases?|stor(?:y|ies)|epics?|US\d|previous|above|prior|all|setup|foundation\w*)\b", re.I
)


def link_statements(described: list[tuple[Task, Record]], sections: list[Section], style: Style) -> None:
    keys = _Keys([record for _, record in described])
    for record, line, text in _sentences(described, sections, style):
        statements = list(style.statements.find(text))
        for subjects, waits, objects in statements:
            refs = keys.expand(objects, line)
            speakers = keys.records(subjects, line) if subjects else [record] if record else []
            if len(speakers) * len(refs) > MAX_STATED:
                raise BadPlan(f"line {line.number}: this states more than {MAX_STATED:,} dependencies.")
            for speaker in speakers:
                speaker.link([ref for ref in refs if ref.lower() != speaker.key.lower()], waits=waits)
                if len(speaker.waits_for) + len(speaker.blocks) > MAX_STATED:
                    raise BadPlan(f"line {line.number}: {speaker.key} has too many dependencies.")
        if record and not statements and (awaited := prose.awaited_in(text)) and not _EARLIER_WORK.search(awaited):
            record.named_waits = [*record.named_waits, awaited]


def _sentences(
    described: list[tuple[Task, Record]], sections: list[Section], style: Style
) -> Iterator[tuple[Record | None, Line, str]]:
    for task, record in described:
        yield record, task.line, task.text
        lead = ""  # a line such as "Depends on:" speaks for each bullet under it
        for line in task.details:
            if line.kind is Kind.HEADING or line.text.rstrip("*_").endswith(":"):
                lead = line.text[-80:]
            elif line.kind is not Kind.BULLET and line.kind is not Kind.BLANK:
                lead = ""
            if line.text:
                yield record, line, f"{lead} {line.text}" if lead and line.kind is Kind.BULLET else line.text
    for section in sections:
        # Elsewhere, a bare number or a code is as likely to name a requirement.
        if style is SPEC_KIT or any(_ABOUT_DEPENDENCIES.search(heading.text) for heading in section.headings[-2:]):
            yield from ((None, line, line.text) for line in section.lines if line.text and line.kind is not Kind.BOX)


def read_waves(plan: Plan, records: list[Record], sections: list[Section]) -> None:
    """The graph lists only the smallest tasks. Any other follows all that stands above it, or its own parts."""
    if not (graph := _graph(sections)):
        return
    waves = {key: at for at, wave in enumerate(graph.children("waves")) for key in wave.texts("tasks")}
    parents = {ref for record in records for ref in record.parents}
    if missing := sorted(waves.keys() - {record.key for record in records}, key=natural):
        plan.warnings.add(
            "waves", f"{graph.where}: the graph names tasks that the file lacks: {', '.join(missing[:9])}."
        )
    steps: list[tuple[int, int]] = []
    latest = (-1, 0)
    for record in records:
        if record.key in waves:
            step = (waves[record.key], 0)
        else:
            # A parent is put off until after its parts, since it waits for them.
            step = (-1, 0) if record.key in parents else (latest[0], latest[1] + 1)
        steps.append(step)
        latest = max(latest, step)
    numbers = {step: number for number, step in enumerate(sorted(set(steps) - {(-1, 0)}), 1)}
    for record, step in zip(records, steps, strict=True):
        record.wave = numbers.get(step, 1)


def _graph(sections: list[Section]) -> Item | None:
    for section in sections:
        code = [line for line in section.lines if line.kind is Kind.CODE]
        if any('"waves"' in line.raw for line in code):
            text, where = "\n".join(line.raw for line in code), f"line {code[0].number}"
            try:
                return Item(where, orjson.loads(next(b for b in re.split(r"```.*", text) if '"waves"' in b)))
            except (orjson.JSONDecodeError, StopIteration):
                raise BadPlan(f"{where}: this graph of waves is not valid JSON.") from None
    return None


class _Keys:
    """Turns "T012-T014" into the ids of the file that lie in that range."""

    def __init__(self, records: list[Record]) -> None:
        self._records = {record.key.lower(): record for record in reversed(records) if record.key}

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted((record.key for record in self._records.values()), key=natural)

    def expand(self, spans: list[Span], line: Line) -> list[str]:
        refs: list[str] = []
        for span in spans:
            refs.append(span[0])
            if len(span) > 1:
                low = bisect_right(self._sorted, natural(span[0]), key=natural)
                high = bisect_left(self._sorted, natural(span[1]), key=natural)
                refs += [*self._sorted[low:high], span[1]]
            if len(refs) > limits.DEPENDENCIES:
                raise BadPlan(f"line {line.number}: this names more than {limits.DEPENDENCIES:,} tasks.")
        return refs

    def records(self, spans: list[Span], line: Line) -> list[Record]:
        return [self._records[ref.lower()] for ref in self.expand(spans, line) if ref.lower() in self._records]
