"""The checkboxes of a Markdown plan.

A card's own work never holds a tick. That is added after the merge, so cards on neighbouring lines cannot conflict.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_BOX = re.compile(r"[\ufeff\s>]*(?:[-*+]|\d+[.)]|#+)\s+\\?\[(.?)\\?\]\*?(.*)", re.S)
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_TAG = re.compile(r"\[[^\[\]]*\](?!\()|\(P\)|^@\S+")
_DECORATION = r"(?:[*_`~\s\[#]|\[\w+\]|task\s)*"


class Box(NamedTuple):
    start: int  # of its mark, in the whole text
    end: int
    mark: str
    text: str

    @property
    def ticked(self) -> bool:
        return self.mark in ("x", "X")


def tick(plan: str, key: str | None, title: str) -> str:
    """Ticks the card's box. The plan is unchanged if it has none."""
    boxes, wanted = list(_boxes(plan)), _words(title)
    name, _, repeat = (key or "").partition("~")
    starts_with_key = re.compile(rf"{_DECORATION}{re.escape(name)}(?![\w']|\.\d|-\d)", re.I)
    found = [box for box in boxes if name and starts_with_key.match(box.text)]
    # A task without an id is keyed by its title, which may also be how a longer task starts.
    found = [box for box in found if _words(box.text) == wanted] or found
    if not found:
        worded = [(box, words) for box in boxes if (words := _words(box.text)).strip()]
        found = (
            [box for box, words in worded if words == wanted]
            # An import has put a prefix before the id, or the task has tags.
            or [box for box, words in worded if wanted in words and _words(name).endswith(f"{words.split()[0]} ")]
            or [box for box in boxes if _words(_TAG.sub("", box.text)) == wanted]
            # A title that is wrapped goes on past the box's own line.
            or [box for box, words in worded if wanted.startswith(words) and _is_wrapped(plan, box)]
        )
    number = int(repeat) if repeat.isdecimal() else 1
    return _marked(plan, [(box, "x") for box in found[number - 1 : number] or found[:1] if not box.ticked])


def without_new_ticks(plan: str, before: str) -> str:
    """Takes back the ticks that a command added to tasks. Its other edits stay."""
    old = _marks(before)
    return _marked(plan, [(box, mark) for box, mark in _paired(plan, old) if box.ticked and mark not in ("x", "X")])


def with_ticks_of(plan: str, other: str) -> str:
    """The plan, with every task ticked that is ticked in another version of it."""
    pairs = _paired(plan, _marks(other))
    return _marked(plan, [(box, "x") for box, mark in pairs if mark in ("x", "X") and not box.ticked])


def _marks(plan: str) -> dict[str, list[str]]:
    marks: dict[str, list[str]] = {}
    for box in _boxes(plan):
        marks.setdefault(box.text, []).append(box.mark)
    return marks


def _paired(plan: str, marks: dict[str, list[str]]) -> Iterator[tuple[Box, str]]:
    return ((box, marks[box.text].pop(0)) for box in _boxes(plan) if marks.get(box.text))


def _marked(plan: str, changes: list[tuple[Box, str]]) -> str:
    parts, at = [], 0
    for box, mark in changes:
        parts += [plan[at : box.start], mark]
        at = box.end
    return "".join([*parts, plan[at:]])


def _boxes(plan: str) -> Iterator[Box]:
    at, closer = 0, ""
    for line in plan.split("\n"):
        if closer:
            closer = "" if closer in line else closer
        elif fence := _FENCE.match(line):
            closer = "" if fence[1] in line[fence.end() :] else fence[1]
        elif line.lstrip().startswith("<!--"):
            closer = "" if "-->" in line else "-->"
        elif box := _BOX.match(line):
            yield Box(at + box.start(1), at + box.end(1), box[1], box[2].strip())
        at += len(line) + 1


def _is_wrapped(plan: str, box: Box) -> bool:
    following = [*plan[box.end :].split("\n", 2), ""][1]
    return bool(following.strip()) and not _BOX.match(following)


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"[^\W_]+", text.lower())) + " "
