"""Dependencies that a tracker's item states in its description or comments."""

import re
from collections.abc import Callable, Iterable, Iterator

from boards.importers.reading import words
from boards.importers.reading.statements import HINT, Statements
from boards.importers.records import Plan, Record

_IDS = Statements(r"(?:[\w.-]{1,100}/[\w.-]{1,100})?#\d{1,9}|(?-i:[A-Z][A-Z0-9]{1,9}-\d{1,9})")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")
_MARKDOWN_LINK = re.compile(r"\[[^\[\]]{0,200}\]\(((?:[\w./-]{1,200})?#\d{1,9})\)")
# Unlike "requires" or "dependencies", these words say that the task cannot start, whatever follows them.
_WAITS_FOR_SOMETHING = re.compile(
    r"(?:^[\W_]{0,9}|\()(?:blocked (?:by|on)|depends on|waiting (?:on|for)|bloquead[oa] por|depende de|bloquée? par"
    r"|dépend de|blockiert (?:durch|von)|abhängig von)\b[\s:*_]*([^()]*)",
    re.I,
)


def read(plan: Plan, record: Record, text: str, add: Callable[[str, bool], None] | None = None) -> None:
    """`add` takes each id that is found, and whether the record waits for it. By default it makes a plain link."""
    if not HINT.search(text.lower()):
        return
    for line in sentences(_MARKDOWN_LINK.sub(r"\1", text).replace("\xa0", " ").splitlines()):
        statements = list(_IDS.find(line))
        for subjects, waits, objects in statements:
            if not subjects or any(span[0].lstrip("#") == record.key for span in subjects):
                for ref in (ref for span in objects for ref in _numbers(span) if ref.lstrip("#") != record.key):
                    if add:
                        add(ref, waits)
                    else:
                        record.link([ref.lstrip("#")], waits=waits)
        if not statements and (awaited := awaited_in(line)):
            record.named_waits = [*record.named_waits, awaited]


def _numbers(span: tuple[str, ...]) -> Iterable[str]:
    if len(span) == 2 and span[0][0] == span[1][0] == "#" and 0 < int(span[1][1:]) - int(span[0][1:]) < 100:
        return (f"#{number}" for number in range(int(span[0][1:]), int(span[1][1:]) + 1))
    return span


def awaited_in(line: str) -> str:
    """What a line such as "Blocked by the legal review" waits for, where it gives no id."""
    match = _WAITS_FOR_SOMETHING.search(line)
    return "" if not match or words.says_nothing(match[1]) else match[1].strip(" .*_`\"'")[:200]


def sentences(lines: Iterable[str]) -> Iterator[str]:
    """The lines outside code. A heading, or a line such as "Depends on:", is put before each entry under it."""
    lead, fenced = "", False
    for line in map(str.strip, lines):
        fenced ^= line.startswith("```")
        if fenced or not line:
            continue
        if bullet := _BULLET.match(line):
            line = line[bullet.end() :]
        is_heading = bool(re.match(r"#+ |\*\*[^*]+\*\*$", line))
        if is_heading or line.rstrip("*_").endswith(":"):
            lead = line[-80:].strip("#*_: ") + ":"
        elif lead and (bullet or line.startswith("#")) and not HINT.search(line[:20].lower()):
            yield f"{lead} {line}"
            continue
        elif not bullet:
            lead = ""
        yield line
