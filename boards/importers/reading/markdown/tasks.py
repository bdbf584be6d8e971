"""Spec Kit, Kiro and OpenSpec task lists, BMAD stories, and plain checklists. They differ mainly in their ids."""

import re
from collections import defaultdict
from collections.abc import Iterable

from boards.importers.reading.markdown.context import Section, add_context
from boards.importers.reading.markdown.dependencies import link_statements, read_waves
from boards.importers.reading.markdown.outline import Kind, Line, scan
from boards.importers.reading.markdown.statuses import read_statuses
from boards.importers.reading.markdown.task_ids import CODED, NUMBERED, SPEC_KIT, STORY, Start, Style, choose_style
from boards.importers.reading.markdown.task_tables import read_tables
from boards.importers.reading.markdown.task_text import Task, describe
from boards.importers.reading.words import status_of
from boards.importers.records import BadPlan, Plan, Record, one_line, slug
from boards.models import CLOSED

MAX_NESTING = 50
_PHASE_WORD = r"(?:phase|stage|milestone|wave|sprint|epic|fase|フェーズ|阶段|階段)"
_PHASE = re.compile(rf"\W{{0,9}}{_PHASE_WORD}\s*(\d+(?:\.\d+)*[a-z]?|[A-Z]{{1,4}})(?![a-z0-9])", re.I)
_NUMBERED_HEADING = re.compile(r"(\d+(?:\.\d+)*)[.):]?\s")
_NOT_A_WRAPPED_TITLE = re.compile(r"[*_]{1,2}[^*_]{1,60}(?::[*_]|[*_]{1,2}:)|_\w+:|---|===|[>|<]|[A-Z][\w ]{0,20}: ")


def read(plan: Plan, text: Iterable[str]) -> None:
    lines = scan(text)
    _box_kanban_bullets(lines)
    style, carriers = choose_style(lines) or (None, frozenset({Kind.BOX}))
    tasks, sections = _gather(lines, style, carriers)
    if not (tasks := _without_summary(tasks, sections)):
        read_tables(plan, sections, set())
        plan.format, plan.order = plan.format or "markdown", "plan"
        return
    plan.order = "plan"
    plan.name = next((one_line(line.text)[:200] for line in lines if line.kind is Kind.HEADING and line.depth == 1), "")
    plan.format = plan.format or _dialect(style, tasks)

    if style is STORY and tasks[0].line.depth == 1:
        plan.name, plan.partial = "", True

    described = [(task, describe(plan, task)) for task in tasks]
    _mark_phases(described)
    read_statuses(plan, described, (line for section in sections for line in section.lines))
    described = _join_twins(described)
    records = [record for _, record in described]
    _link_parents(described, style)
    link_statements(described, sections, style or CODED)
    read_waves(plan, records, sections)
    add_context(described, sections)
    read_tables(plan, sections, {text for record in records for text in (record.key, record.title)})
    plan.records += records
    loose = (line for section in sections for line in section.lines)
    if unticked := [line for line in loose if line.kind is Kind.BOX and not line.mark.strip()]:
        plan.warnings.add(
            "checkboxes without an id",
            f"Open checkboxes without a task id are not cards: {len(unticked):,}, from line {unticked[0].number}.",
        )


def _box_kanban_bullets(lines: list[Line]) -> None:
    """In a file with no boxes, the bullets under headings such as "Todo" and "Done" are its tasks."""
    statuses = {line.number: status_of(line.text) for line in lines if line.kind is Kind.HEADING}
    if not {"todo", "done"} <= set(statuses.values()) or any(line.kind is Kind.BOX for line in lines):
        return
    status = None
    for line in lines:
        status = statuses.get(line.number, status)
        if status and line.kind is Kind.BULLET and line.depth < 2:
            line.kind = Kind.BOX


def _dialect(style: Style | None, tasks: list[Task]) -> str:
    if style is NUMBERED and tasks and tasks[0].line.kind is Kind.HEADING:
        return "speckit"
    if style is NUMBERED and all("." in task.start.key for task in tasks):
        return "openspec"
    return style.name if style else "markdown"


def _gather(lines: list[Line], style: Style | None, carriers: frozenset[Kind]) -> tuple[list[Task], list[Section]]:
    """The tasks with the lines that belong to each, and the lines that belong to none."""
    starts = _starts(lines, style, carriers)
    tasks: list[Task] = []
    sections = [Section(())]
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
            sections[-1].lines.append(line)
        elif not (style and style.start(line)):
            headings += (line,)
            sections.append(Section(headings))
    return tasks, sections


def _without_summary(tasks: list[Task], sections: list[Section]) -> list[Task]:
    """A roadmap may list its phases as boxes above their details. Such a box counts only for a phase without tasks."""
    phases = {m[1]: s for s in sections if s.headings and (m := _PHASE.match(s.headings[-1].text))}
    filled = {heading.number for task in tasks for heading in task.headings}
    places = []
    for task in tasks:
        named = None if task.start.key else _PHASE.match(task.line.text)
        section = phases.get(named[1]) if named else None
        if not section or section.headings[-1] in task.headings:
            places.append((task.line.number, task))
        elif section.headings[-1].number not in filled:
            task.headings = section.headings
            places.append((section.headings[-1].number, task))
    return [task for _, task in sorted(places, key=lambda place: place[0])]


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


def _join_twins(described: list[tuple[Task, Record]]) -> list[tuple[Task, Record]]:
    """A task may stand twice: as a heading with the details, and as a checkbox with the status."""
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
        if task.mark.strip():
            twin.status, twin.hold, twin.doubts = record.status, record.hold, record.doubts
        elif task.mark and twin.status in CLOSED:
            twin.doubt(f"It is listed twice: {twin.status} at {twin.where}, and open at {record.where}.")
            twin.status = "todo"
        twin.parallel |= record.parallel
        twin.priority = twin.priority or record.priority
        twin.labels += [label for label in record.labels if not label.startswith("phase:")]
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
