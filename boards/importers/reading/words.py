"""Reads a status or a priority in Dispatcher's terms. What it cannot place holds the card."""

import re
import unicodedata
from functools import lru_cache

from boards.importers.meanings import fold
from boards.importers.reading import vocabulary
from boards.importers.reading.vocabulary import split
from boards.importers.records import Plan, Record

_STATUSES = {word: status for status, words in vocabulary.STATUS_WORDS.items() for word in split(words)}
_PRIORITIES = {word: rank for rank, words in enumerate(vocabulary.PRIORITY_WORDS) for word in split(words)}
_FILLERS = frozenset(split(vocabulary.FILLERS))
_NOTHING = frozenset(split(vocabulary.NOTHING))
_YES_OR_NO = dict.fromkeys([*split(vocabulary.YES), *"✓✔✅☑"], True) | dict.fromkeys(split(vocabulary.NO), False)
_PRIORITY_LABEL = re.compile(r"(?:priority|prio)[\s:/=_-]+(.+)|(.+?)[\s_-]priority|(p\d)|(urgent)", re.I)
_STATUS_LABEL = re.compile(r"(?:(?:status|state|workflow)\W{1,3})?(.+)|", re.I | re.S)
_WAITING = re.compile(r"(?:waiting|awaiting|blocked|on hold|esperando|aguardando|en attente|wartet|warten)\b")
_PARTS = re.compile(r"[/|:(),;&\[\]]| [-–—] ")
_BOXES = {"[ ]": "todo", "[]": "todo", "[x]": "done"}
_SIGNS = {"✅": "done", "✔": "done", "✓": "done", "☑": "done", "🚧": "in_progress", "🔄": "in_progress", "⬜": "todo"}


def plain(text: str, length: int = 100) -> str:
    """Lower-case words without punctuation or emoji: "Done 🎉" is "done"."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text[:length]).lower()))


@lru_cache(maxsize=512)
def status_of(word: str) -> str | None:
    """Also takes a status with numbers or filler around it, such as "3. Sprint backlog"."""
    if word.strip().lower() in _BOXES:
        return _BOXES[word.strip().lower()]
    folded = fold(word)
    bare = " ".join(part for part in folded.split() if part not in _FILLERS and not part.isdigit())
    return _STATUSES.get(folded) or _STATUSES.get(bare) or _SIGNS.get(folded)


@lru_cache(maxsize=512)
def status_in(phrase: str) -> str | None:
    """The status that a phrase such as "Done (March)" states. "Almost done" and "Doing / Done" state none."""
    if status := status_of(phrase):
        return status
    folded = fold(phrase)
    if _WAITING.match(folded):
        return "blocked"
    found = {status for part in _PARTS.split(phrase[:200]) if (status := status_of(part))}
    if found == {"done", "cancelled"}:  # "Closed: duplicate"
        return "cancelled"
    if not found and folded.endswith(" backlog"):
        return "backlog"
    return found.pop() if len(found) == 1 else None


@lru_cache(maxsize=512)
def priority_of(word: str) -> int | None:
    """Larger is more urgent. On a P scale, P0 is the most urgent."""
    words = re.sub(r"^\d+ (?=\D)", "", fold(word))  # "1 - Critical"
    if re.fullmatch(r"p[5-9]", words):
        return 0
    return _PRIORITIES.get(words, _PRIORITIES.get(words.partition(" ")[0]))


@lru_cache(maxsize=512)
def priority_in_label(label: str) -> int | None:
    """Only a label that says it is a priority: a bare "high" may as well be a difficulty."""
    match = _PRIORITY_LABEL.fullmatch(label[:100])
    return priority_of(next(filter(None, match.groups()))) if match else None


def yes_or_no(word: str) -> bool | None:
    return _YES_OR_NO.get(fold(word))


def says_nothing(text: str) -> bool:
    """Whether this is "None", "n/a" or a dash, perhaps with a remark after it."""
    opening = plain(_PARTS.split(text[:100].lower().replace("n/a", "na"))[0].partition(". ")[0])
    return not plain(text) or fold(opening) in _NOTHING or opening.startswith(("none ", "nothing ", "no "))


def set_status(record: Record, status: str) -> None:
    """Work that was put off on purpose arrives held, as if it had been moved to the backlog here."""
    if status == "deferred":
        record.status = record.hold = "backlog"
    else:
        record.status = status


def read_status(plan: Plan, record: Record, word: str, fallback: str | None = None) -> None:
    """`fallback` is what the tracker's other fields show. A status that a team invented is also kept as a label."""
    if not word:
        set_status(record, fallback or "todo")
        return
    status = plan.meanings.get("status", word) or status_of(word)
    if status is None:
        record.labels.append(f"status:{word[:100]}")
        status = fallback or status_in(word) or plan.meanings.get("status", "*")
    if status is None:
        plan.not_understood(record, "status", word)
    set_status(record, status or "backlog")


def read_priority(plan: Plan, record: Record, word: str) -> None:
    priority = priority_of(plan.meanings.get("priority", word) or word) if word else 0
    if priority is None:
        plan.not_understood(record, "priority", word)
    record.priority = priority or 0


def read_labels(plan: Plan, record: Record, labels: list[str]) -> None:
    """Trackers without fields for them put the priority, and that an open item cannot start, in labels."""
    for label in labels:
        if priority := priority_in_label(label):
            record.priority = max(record.priority, priority)
        elif priority is None and (match := _PRIORITY_LABEL.fullmatch(label[:100])) and match[1]:
            read_priority(plan, record, match[1])
        elif record.status in ("open", "todo"):
            name = _STATUS_LABEL.fullmatch(label)[1] or ""  # type: ignore[index]
            status = "blocked" if fold(name).endswith(" blocked") and ":" in name else status_of(name)
            if status in ("blocked", "deferred") or fold(name) in ("in progress", "doing", "wip", "in review"):
                set_status(record, status or record.status)


def archive(record: Record) -> None:
    """An archived item is no longer wanted, but it was not necessarily done."""
    record.labels.append("archived")
    if record.status != "done":
        record.status, record.hold = "cancelled", ""
