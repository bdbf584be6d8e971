"""Spec Kit, Kiro and OpenSpec task lists, and plain checklists. They differ mainly in their ids."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from boards.importers.reading.markdown.outline import Kind, Line, scan
from boards.importers.reading.markdown.task_ids import CODED, NUMBERED, SPEC_KIT, Start, Style, choose_style
from boards.importers.reading.markdown.task_text import Task, describe
from boards.importers.reading.statements import Span
from boards.importers.records import BadPlan, Plan, Record, natural, one_line, slug
from core import limits

MAX_NESTING = 50
MAX_STATED = 10 * limits.DEPENDENCIES  # counted before repeats are dropped
_PHASE_WORD = r"(?:phase|stage|milestone|wave|sprint|fase|フェーズ|阶段|階段)"
_PHASE = re.compile(rf"\W{{0,9}}{_PHASE_WORD}\s*(\d+(?:\.\d+)*[a-z]?|[A-Z]{{1,4}})(?![a-z0-9])", re.I)
_NUMBERED_HEADING = re.compile(r"(\d+(?:\.\d+)*)[.):]?\s")
_NOT_A_WRAPPED_TITLE = re.compile(r"[*_]{1,2}[^*_]{1,60}(?::[*_]|[*_]{1,2}:)|_\w+:|---|===|[>|<]|[A-Z][\w ]{0,20}: ")


def read(plan: Plan, text: Iterable[str]) -> None:
    lines = scan(text)
    style, carriers = choose_style(lines) or (None, frozenset({Kind.BOX}))
    tasks, loose = _gather(lines, style, carriers)
    plan.order = "plan"
    plan.name = next((one_line(line.text)[:200] for line in lines if line.kind is Kind.HEADING and line.depth == 1), "")
    plan.format = plan.format or _dialect(style, tasks)

    described = _join_twins(tasks)
    _mark_phases(described)
    _link_parents(described, style)
    _link_statements(described, loose, style or CODED)
    plan.records = [record for _, record in described]
    if unticked := [line for line in loose if line.kind is Kind.BOX and not line.mark.strip()]:
        plan.warnings.add(
            "checkboxes without an id",
            f"Open checkboxes without a task id are not cards: {len(unticked):,}, from line {unticked[0].number}.",
        )


def _dialect(style: Style | None, tasks: list[Task]) -> str:
    if style is NUMBERED and tasks and tasks[0].line.kind is Kind.HEADING:
        return "speckit"
    if style is NUMBERED and all("." in task.start.key for task in tasks):
        return "openspec"
    return style.name if style else "markdown"


def _gather(lines: list[Line], style: Style | None, carriers: frozenset[Kind]) -> tuple[list[Task], list[Line]]:
    """The tasks with the lines that belong to each, and the lines that belong to none."""
    starts = _starts(lines, style, carriers)
    tasks: list[Task] = []
    loose: list[Line] = []
    around: list[Task] = []
    headings: tuple[Line, ...] = ()
    for line in lines:
        wraps = bool(around) and _wraps(around[-1], line)
        while around and not wraps and not _holds(around[-1], line):
            around.pop()
        start = starts.get(line.number)
        if line.kind is Kind.HEADING:
            headings = tuple(heading for heading in headings if heading.depth < line.depth)
        if start:
            tasks.append(Task(line, start, headings, around[-1] if around else None))
            around.append(tasks[-1])
            if len(around) > MAX_NESTING:
                raise BadPlan(f"line {line.number}: tasks are nested more than {MAX_NESTING} deep.")
        elif wraps:
            around[-1].wrapped.append(line.text)
        elif around:
            around[-1].details.append(line)
        elif line.kind is not Kind.HEADING:
            loose.append(line)
        elif not (style and style.start(line)):
            headings += (line,)
    return tasks, loose


def _starts(lines: list[Line], style: Style | None, carriers: frozenset[Kind]) -> dict[int, Start]:
    starts = {}
    for line in lines:
        if line.kind in carriers and line.text:
            start = style.start(line) if style else SPEC_KIT.start(line) or Start("", "", "", line.text)
            if start:
                starts[line.number] = start
    # "Task 13-15" only groups its tasks where they have lines of their own.
    single = {start.key for start in starts.values() if not start.last}
    return {number: start for number, start in starts.items() if not (start.last and start.key in single)}


def _wraps(task: Task, line: Line) -> bool:
    follows = line.number == task.line.number + len(task.wrapped) + 1 and task.line.kind is not Kind.HEADING
    return follows and line.kind is Kind.PROSE and not _NOT_A_WRAPPED_TITLE.match(line.text)


def _holds(task: Task, line: Line) -> bool:
    if task.line.kind is Kind.HEADING:
        return line.kind is not Kind.HEADING or line.depth > task.line.depth
    if line.kind is Kind.HEADING:
        return False
    last = task.details[-1] if task.details else task.line
    attached = line.kind in (Kind.CODE, Kind.PROSE) and last.kind is not Kind.BLANK and last.number == line.number - 1
    in_block = line.kind is Kind.CODE and last.kind is Kind.CODE
    return line.kind is Kind.BLANK or line.depth > task.line.depth or attached or in_block


def _join_twins(tasks: list[Task]) -> list[tuple[Task, Record]]:
    """A task may stand twice: as a heading with the details, and as a checkbox with the status."""
    described = [(task, describe(task)) for task in tasks]
    headed: dict[str, list[tuple[Task, Record]]] = defaultdict(list)
    for task, record in reversed(described):
        if task.line.kind is Kind.HEADING:
            headed[record.key].append((task, record))
    kept = []
    for task, record in described:
        if task.line.kind is Kind.HEADING or not headed.get(record.key):
            kept.append((task, record))
            continue
        heading, twin = headed[record.key].pop()
        heading.details += [task.line, *task.details]  # either may state dependencies
        if task.line.mark.strip():
            twin.status, twin.hold = record.status, record.hold
        twin.parallel |= record.parallel
        twin.priority = twin.priority or record.priority
        twin.labels += record.labels
        twin.tags = [*twin.tags, *record.tags]
        restated = "" if record.title in twin.title else record.title
        twin.body = "\n\n".join(filter(None, (twin.body, restated, record.body)))
    return kept


def _mark_phases(described: list[tuple[Task, Record]]) -> None:
    """A phase is a heading that calls itself one, or else the outermost heading that not every task is under."""
    paths = [[heading.number for heading in task.headings] for task, _ in described]
    first, last = (min(paths), max(paths)) if paths else ([], [])
    shared = next((i for i, number in enumerate(first) if last[i : i + 1] != [number]), len(first))
    known: dict[int, tuple[int, str]] = {}
    for task, record in described:
        if not task.headings:
            continue
        record.section = task.headings[-1].number
        if record.section not in known:
            own, common = task.headings[shared:], [h for h in task.headings[:shared] if h.depth > 1]
            named = [heading for heading in (*own, *common[::-1]) if _PHASE.match(heading.text)]
            heading = next(iter(named or own or [h for h in common if _NUMBERED_HEADING.match(h.text)]), None)
            known[record.section] = (heading.number, _phase_name(heading.text)) if heading else (0, "")
        record.phase, name = known[record.section]
        if name:
            record.labels.insert(0, f"phase:{name}")


def _phase_name(heading: str) -> str:
    numbered = _PHASE.match(heading) or _NUMBERED_HEADING.match(heading)
    return numbered[1][:60] if numbered else slug(heading)


def _link_parents(described: list[tuple[Task, Record]], style: Style | None) -> None:
    records = {id(task): record for task, record in described}
    keys = {record.key for _, record in described}
    for task, record in described:
        if style and style.numbered:
            key = record.key
            while (key := key.rpartition(".")[0]) and key not in keys:
                pass
            record.parents = [key] if key else ()
        elif task.parent:
            record.inside = records.get(id(task.parent))


def _link_statements(described: list[tuple[Task, Record]], loose: list[Line], style: Style) -> None:
    keys = _Keys([record for _, record in described])
    for record, line, text in _sentences(described, loose if style is SPEC_KIT else []):
        for subjects, waits, objects in style.statements.find(text):
            refs = keys.expand(objects, line)
            speakers = keys.records(subjects, line) if subjects else [record] if record else []
            if len(speakers) * len(refs) > MAX_STATED:
                raise BadPlan(f"line {line.number}: this states more than {MAX_STATED:,} dependencies.")
            for speaker in speakers:
                others = [ref for ref in refs if ref.lower() != speaker.key.lower()]
                if waits:
                    speaker.waits_for = [*speaker.waits_for, *others]
                else:
                    speaker.blocks = [*speaker.blocks, *others]
                if len(speaker.waits_for) + len(speaker.blocks) > MAX_STATED:
                    raise BadPlan(f"line {line.number}: {speaker.key} has too many dependencies.")


def _sentences(described: list[tuple[Task, Record]], loose: list[Line]) -> Iterator[tuple[Record | None, Line, str]]:
    for task, record in described:
        yield record, task.line, task.text
        lead = ""  # a line such as "Depends on:" speaks for each bullet under it
        for line in task.details:
            if line.text.rstrip("*_").endswith(":"):
                lead = line.text[-80:]
            elif line.kind is not Kind.BULLET and line.kind is not Kind.BLANK:
                lead = ""
            if line.text:
                yield record, line, f"{lead} {line.text}" if lead and line.kind is Kind.BULLET else line.text
    yield from ((None, line, line.text) for line in loose if line.text and line.kind is not Kind.BOX)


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
