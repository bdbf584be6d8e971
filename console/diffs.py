"""A unified diff, read into files and lines. Text that is no part of a hunk is kept too, as a note."""

import codecs
import re
from dataclasses import dataclass, field
from typing import Literal

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_KINDS: dict[str, Literal["added", "removed", "context"]] = {
    "+": "added",
    "-": "removed",
    " ": "context",
    "": "context",
}
_STATUSES = {"new file mode": "new", "deleted file mode": "deleted", "rename to": "renamed"}


@dataclass(slots=True)
class Line:
    kind: Literal["added", "removed", "context", "hunk", "note"]
    text: str
    old: int | None = None
    new: int | None = None
    #: The text with its syntax colours, once console.syntax has been over it.
    html: str = ""


@dataclass
class File:
    path: str = ""
    status: str = ""
    lines: list[Line] = field(default_factory=list)
    added: int = 0
    removed: int = 0


def parse(diff: str) -> list[File]:
    files: list[File] = []
    old = new = old_left = new_left = 0
    # Only a line feed ends a line for git, so `splitlines` would put the numbers out.
    for text in diff.removesuffix("\n").split("\n") if diff else ():
        # The hunk's counts say where it ends, since a removed line "-- x" looks like the start of a file.
        if (old_left > 0 or new_left > 0) and (kind := _KINDS.get(text[:1])):
            was, stays = kind != "added", kind != "removed"
            files[-1].lines.append(Line(kind, text[1:], old if was else None, new if stays else None))
            files[-1].added += not was
            files[-1].removed += not stays
            old, old_left, new, new_left = old + was, old_left - was, new + stays, new_left - stays
            continue
        is_next_file = text.startswith("--- ") and files and (files[-1].added or files[-1].removed)
        if not files or is_next_file or text.startswith("diff --git "):
            files.append(File())
            old_left = new_left = 0
        if hunk := _HUNK.match(text):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            files[-1].lines.append(Line("hunk", text))
        else:
            _read_header(files[-1], text)
    return files


def _read_header(file: File, text: str) -> None:
    file.status = next((status for start, status in _STATUSES.items() if text.startswith(start)), file.status)
    if text.startswith("diff --git "):
        # Its two names differ only in a rename, and that has a line of its own.
        names = text.removeprefix("diff --git ")
        file.path = _path(names[len(names) // 2 + 1 :]).removeprefix("b/")
    elif text.startswith("rename to "):
        file.path = _path(text.removeprefix("rename to "))
    elif text.startswith(("--- ", "+++ ")):
        if (name := _path(text[4:].partition("\t")[0])) != "/dev/null":
            file.path = name.removeprefix("a/" if text[0] == "-" else "b/")
    elif not text.startswith(("index ", "similarity index ", "new file mode 100644", "deleted file mode ")):
        file.lines.append(Line("note", text))


def _path(name: str) -> str:
    """Git puts an unusual name in quotes, with the escapes of C."""
    if not re.fullmatch(r'"(?:[^\\"]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*+"', name):
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
