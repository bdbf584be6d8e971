"""A Markdown task's status, from its box, a field under it, a remark in its line or the heading above it."""

import re
from collections.abc import Iterable

from boards.importers.meanings import fold
from boards.importers.reading import words
from boards.importers.reading.markdown.outline import Kind, Line
from boards.importers.reading.markdown.task_text import TICKS, Task
from boards.importers.records import Plan, Record

_MARKS = {**dict.fromkeys("x" + TICKS, "done"), "-": "in_progress", "/": "in_progress", ">": "deferred", "!": "blocked"}
_STATES = "done|completed?|skipped|cancell?ed|deferred|blocked|wip|in progress|reverted|out of scope|won't do"
# In brackets or in capitals, as "Mark the order as completed" is no remark.
_REMARK = re.compile(
    rf"(?i:[(\[][*_]*({_STATES})[*_]*(?:[)\]]|\s?[-–—:,] ))"
    rf"|(?:^|[-–—:*✅⚠️]\s*)({_STATES.upper()})(?=[*_]*(?:$|:| [-(]))"
)
_ANY_STATE = re.compile(_STATES)  # Most lines have none, and are spared the slower pattern.
_TICK = re.compile(f"[{TICKS}]")
_STATUS_FIELD = re.compile(r"[\s>*_]*(?:status|estado|statut)[*_]{0,2}\s?:[*_\s]*(.+)", re.I)
_LEGEND = re.compile(r"\[~\][\s`*_=:|→–—-]{0,9}(?:means )?([^\[`*_|,;.·]{1,40})")
_PARTLY = re.compile(r"part(?:ly|ial(?:ly)?)\b", re.I)
# These are names of phases as often as they are statuses.
_PHASE_NAMES = frozenset({"testing", "review", "code review", "qa", "revision", "new", "next", "fixed", "removed"})


def read_statuses(plan: Plan, described: list[tuple[Task, Record]], other_lines: Iterable[Line]) -> None:
    tilde = _meaning_of_tilde(other_lines) or ("todo" if plan.format == "kiro" else None)
    lists = {heading.number: heading for task, _ in described for heading in task.headings if heading.depth > 1}
    named = {number: status for number, heading in lists.items() if (status := _heading_status(plan, heading))}
    # Where most headings of one level are statuses, the file is a kanban board, and the others are its lists too.
    depth = lists[next(iter(named))].depth if named else 0
    is_kanban = len(set(named.values())) > 1 and len(named) * 2 > sum(h.depth == depth for h in lists.values())
    for task, record in described:
        _read_own(plan, task, record, tilde)
        if record.status != "todo" or not named:
            continue
        if status := next((named[h.number] for h in reversed(task.headings) if h.number in named), None):
            _apply(task, record, status, "its heading")
        elif is_kanban and (heading := next((h for h in task.headings if h.depth == depth), None)):
            words.read_status(plan, record, heading.text)
    for _, record in described if is_kanban else ():
        record.phase = 0  # A task that stands in two lists is one task.


def _meaning_of_tilde(lines: Iterable[Line]) -> str | None:
    """What the file's legend says. Some writers mean "dropped" by [~], and others "partly done"."""
    phrases = (phrase.strip() for line in lines for phrase in _LEGEND.findall(line.raw))
    meanings = {"in_progress" if _PARTLY.match(phrase) else words.status_in(phrase) for phrase in phrases} - {None}
    return meanings.pop() if len(meanings) == 1 else None


def _heading_status(plan: Plan, heading: Line) -> str | None:
    known = None if fold(heading.text) in _PHASE_NAMES else words.status_of(heading.text)
    return plan.meanings.get("status", heading.text) or known


def _read_own(plan: Plan, task: Task, record: Record, tilde: str | None) -> None:
    line, box = task.line, task.mark
    mark = box.strip().removesuffix("\ufe0f")
    found = _REMARK.search(task.text) if _ANY_STATE.search(task.text.lower()) else None
    remark = words.status_of(found[1] or found[2]) if found else None
    if mark:
        _read_mark(plan, record, mark, remark, tilde)
    elif "~~" in task.start.before or (line.text.startswith("~~") and line.text.endswith("~~")):
        record.status = "cancelled"
    elif task.details and (stated := _stated(task)):
        ticked = "done" if stated[0] in TICKS else None
        fallback = ticked or ("ready" if plan.format == "bmad" and fold(stated) == "approved" else None)
        words.read_status(plan, record, stated, fallback)
        _apply(task, record, record.status, "its status line")
    elif remark or _TICK.search(line.text[:12] + line.text[-12:] if box else line.text):
        _apply(task, record, remark or "done", "its line")
    elif not box:
        boxes = [detail.mark.strip().lower() for detail in task.details if detail.kind is Kind.BOX]
        record.status = "done" if boxes and all(mark == "x" for mark in boxes) else "todo"


def _read_mark(plan: Plan, record: Record, mark: str, remark: str | None, tilde: str | None) -> None:
    status = plan.meanings.get("status", f"[{mark}]") or _MARKS.get(mark.lower()) or words.status_of(mark)
    if mark == "~" and not status:
        status = remark if remark in ("cancelled", "deferred") else tilde
    if not status:
        plan.not_understood(record, "status", f"[{mark}]")
    words.set_status(record, status or "backlog")


def _stated(task: Task) -> str:
    """The value of a "Status:" line, or the first line under a "Status" heading."""
    lines = [line for line in task.details if line.text]
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        if line.kind is Kind.HEADING and following and fold(line.text) == "status":
            return following.text.strip("*_` ")
        if (match := _STATUS_FIELD.match(line.text)) and not re.match(r"\W*\d{3}\b", match[1]):  # not "Status: 404"
            return match[1].strip("*_` ")
    return ""


def _apply(task: Task, record: Record, status: str, source: str) -> None:
    if status == "done" and task.mark:
        record.status = "todo"
        record.doubt(f"Its box is open, but {source} says that it is done.")
    else:
        words.set_status(record, status)
