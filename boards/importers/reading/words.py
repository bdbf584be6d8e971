"""The words that trackers and people use for a status or a priority, in Dispatcher's terms."""

import re
import unicodedata
from datetime import UTC, datetime
from functools import lru_cache

from boards.importers.records import BadPlan, Plan, Record, quoted

_STATUS_WORDS = {
    "backlog": "backlog, triage, icebox, ideas, someday, later, draft",
    "open": "open, reopened",
    "todo": "todo, to do, new, pending, not started, unstarted, planned, next, up next, selected for development",
    "ready": "ready, ready for dev, ready for development",
    "in_progress": "in progress, inprogress, doing, started, wip, active, in development, hooked",
    "in_review": "in review, review, code review, under review, ready for review, testing, in testing, qa, in qa",
    "blocked": "blocked, waiting, on hold",
    "done": "done, closed, complete, completed, resolved, finished, fixed, shipped, released, merged, implemented",
    "cancelled": "cancelled, canceled, skipped, duplicate, rejected, declined, dropped, obsolete, abandoned, invalid, "
    "not planned, wont do, won t do, wont fix, won t fix, wontfix, cannot reproduce",
    "deferred": "deferred, parked, postponed, pinned",
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split(", ")}

_PRIORITY_WORDS = (
    "none, no priority, lowest, trivial, p4",
    "low, minor, p3",
    "medium, med, normal, p2",
    "high, major, p1",
    "urgent, highest, critical, blocker, p0",
)
_PRIORITIES = {word: rank for rank, words in enumerate(_PRIORITY_WORDS) for word in words.split(", ")}
_PRIORITY_LABEL = re.compile(r"(?:priority|prio)[\s:/=_-]+(.+)|(.+?)[\s_-]priority|(p\d)|(urgent)", re.I)


def plain(text: str, length: int = 100) -> str:
    """Lower-case words without punctuation or emoji: "Done 🎉" is "done"."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text[:length]).lower()))


@lru_cache(maxsize=512)
def status_of(word: str) -> str | None:
    return _STATUSES.get(plain(word))


@lru_cache(maxsize=512)
def priority_of(word: str) -> int | None:
    """Larger is more urgent. On a P scale, P0 is the most urgent."""
    words = plain(word)
    if re.fullmatch(r"p[5-9]", words):
        return 0
    return _PRIORITIES.get(words, _PRIORITIES.get(words.partition(" ")[0]))


@lru_cache(maxsize=512)
def priority_in_label(label: str) -> int | None:
    """Only a label that says it is a priority: a bare "high" may as well be a difficulty."""
    match = _PRIORITY_LABEL.fullmatch(label[:100])
    return priority_of(next(filter(None, match.groups()))) if match else None


def priority_in_labels(labels: list[str]) -> int:
    return max((priority_in_label(label) or 0 for label in labels), default=0)


def set_status(record: Record, status: str) -> None:
    """Work that was put off on purpose arrives held, as if it had been moved to the backlog here."""
    if status == "deferred":
        record.status = record.hold = "backlog"
    else:
        record.status = status


def read_status(plan: Plan, record: Record, word: str, fallback: str | None = None) -> None:
    """Trackers let teams invent statuses, so an unknown one is kept as a label."""
    status = status_of(word) if word else fallback or "todo"
    if status is None:
        record.labels.append(f"status:{word}")
        status = fallback or "todo"
        if fallback is None:
            plan.warnings.add("unknown statuses", f"{record.where}: the status {quoted(word)} is read as todo.")
    set_status(record, status)


def read_priority(plan: Plan, record: Record, word: str) -> None:
    priority = priority_of(word) if word else 0
    if priority is None:
        plan.warnings.add("unknown priorities", f"{record.where}: the priority {quoted(word)} is read as none.")
    record.priority = priority or 0


def archive(record: Record) -> None:
    """An archived item is no longer wanted, but it was not necessarily done."""
    record.labels.append("archived")
    if record.status != "done":
        record.status, record.hold = "cancelled", ""


def moment(text: str, where: str) -> datetime | None:
    if not text:
        return None
    try:
        parsed = datetime.fromisoformat(text)
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise BadPlan(f"{where}: {quoted(text)} is not a time like 2030-01-31T09:00:00Z.") from None
