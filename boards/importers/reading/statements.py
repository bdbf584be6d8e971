"""Dependencies stated in prose: "depends on T010, T012-T014", "**Blocked by**: Task 3", "T008 blocks T009"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

Span = tuple[str, ...]  # one id, or the two ends of a range

_WAITS = (
    r"depends?(?: up)?(?: ?on)?|dependent on|dependenc(?:y|ies)(?: on)?|deps?|blocked by|waits? (?:for|on)"
    r"|blocked on|waiting (?:for|on)|prerequisites?|依存|依赖|depende de|dependencias?|dependências?|bloquead[oa] por"
    r"|dépend de|dépendances?|bloquée? par|hängt ab von|abhängig von|abhängigkeiten|blockiert (?:durch|von)"
)
# These words are common in ordinary sentences, so they count only before an id that cannot be a quantity.
_LOOSELY_WAITS = r"requires?|needs|(?:^|(?<=\()|(?<=done )|(?<=ed )|(?<=start )|(?<=run )|(?<=only )|(?<=: ))after"
_FILLER = r"(?:[\s:：*_`(\[]|only\b|both\b|the\b|completion of\b|issues?\b)*"
# An id may stand in brackets after a name for it: "requires the drawing (#1)".
_NAME = r"(?:[^\W\d][\w /'-]{0,40}\()?"
_ANOTHER = re.compile(rf"\)[\s,]*(?:and |, ){_NAME}")
_NEGATION = re.compile(r"(?:\bno|\bnot|n't|\bnever|\bwithout|\blonger)\W+(?:\w+\W+)?$", re.I)
_LINKING = re.compile(r"[\s*_`)]*(?:\([^()]*\))?\s*(?:(?:all|both|also|is|are|must (?:be )?\w+)\s+)?", re.I)
_SEPARATOR = re.compile(r"[*_`]*(?:\s*\([^()]{0,80}\))?(?:[\s,、+&/*_`]|\band\b)+", re.I)
_RANGE = re.compile(r"[*_`]*\s?(?:[-–—~〜]|\.{2,3}|through|thru|to)\s?[*_`]*", re.I)
_SHORT_RANGE_END = re.compile(r"[-–](\d{1,9})\b")
# How each verb starts. Most text has none of these, and is spared the slower patterns.
HINT = re.compile("d[eé]p|blo[cq]|wait|prereq|requi|need|after|before|hängt|abhäng|依[存赖]")
_LOOK_BACK = 80


class Statement(NamedTuple):
    subjects: list[Span]  # empty where the sentence speaks of the task it stands in
    waits: bool  # False: the subjects block the objects
    objects: list[Span]


class Statements:
    def __init__(self, id_pattern: str, *, bare_numbers: bool = False) -> None:
        self._bare_numbers = bare_numbers
        self._id = re.compile(
            rf"(?<![^\W_])(?<!\d\.)(?:(?:tasks?|tareas?|tarefas?|tâches?|aufgaben?|stor(?:y|ies))\s+#?)?({id_pattern})(?![^\W_]|\.\d)",
            re.I,
        )
        waits = _WAITS if bare_numbers else f"{_WAITS}|{_LOOSELY_WAITS}"
        blocks = r"blocks(?=[*_]*:|\s+task|\s*$(?<=\d blocks ))" if bare_numbers else "blocks|before"
        self._verb = re.compile(rf"(?<![^\W_])(?:({waits})|({blocks})){_FILLER}{'' if bare_numbers else _NAME}$", re.I)

    def find(self, line: str) -> Iterator[Statement]:
        if not HINT.search(line.lower()):
            return
        subjects: list[Span] = []
        end, last = 0, None
        for start, stop, spans in self._lists(line):
            gap = line[max(end, start - _LOOK_BACK) : start]
            verb = self._verb_in(gap) if self._is_reference(line, start, stop) else None
            earlier, last = last, None
            if earlier and not verb and _ANOTHER.fullmatch(gap):
                yield (last := earlier._replace(objects=spans))
            elif verb and not _NEGATION.search(gap, max(0, verb.start() - 30), verb.start()):
                linked = start - end <= _LOOK_BACK and _LINKING.fullmatch(gap, 0, verb.start())
                if not linked:
                    subjects = []
                if subjects or (verb[2] or "").lower() != "before":
                    yield (last := Statement(subjects, verb[1] is not None, spans))
            subjects, end = ([] if verb else spans), stop

    def _verb_in(self, gap: str) -> re.Match[str] | None:
        hint = HINT.search(lowered := gap.lower())
        # Counted from the end, since lower case can be longer.
        return hint and self._verb.search(gap, max(0, len(gap) - len(lowered) + hint.start()))

    def _is_reference(self, line: str, start: int, stop: int) -> bool:
        """In "depends on 3 services" the number is a quantity."""
        is_count = (
            self._bare_numbers and line[start:stop].isdigit() and re.match(r" ?[^\W\d_]|%", line[stop : stop + 2])
        )
        return not is_count

    def _lists(self, line: str) -> Iterator[tuple[int, int, list[Span]]]:
        """Each run of ids and ranges, with where it starts and stops."""
        spans: list[Span] = []
        start = stop = 0
        for match in self._id.finditer(line):
            if match.start() < stop:
                continue
            if spans and _RANGE.fullmatch(line, stop, match.start()):
                spans[-1] = (spans[-1][0], match[1])
            elif spans and _SEPARATOR.fullmatch(line, stop, match.start()):
                spans.append((match[1],))
            else:
                if spans:
                    yield start, stop, spans
                start, spans = match.start(), [(match[1],)]
            stop = match.end()
            if not self._bare_numbers and (short := _SHORT_RANGE_END.match(line, stop)):  # T012-14
                spans[-1], stop = (match[1], match[1][: -len(short[1])] + short[1]), short.end()
        if spans:
            yield start, stop, spans
