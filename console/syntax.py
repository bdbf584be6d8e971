"""Syntax colours for the lines of a diff. Whatever is not coloured in time stays plain text."""

import re
import time
from functools import lru_cache
from itertools import groupby, takewhile
from pathlib import PurePosixPath
from typing import Any

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Literal, Name, String

from console.diffs import File, Line

#: Of this thread's own CPU time, so that a busy machine costs no colours.
SECONDS_PER_PAGE = 0.5
#: More time, for loading lexers. A process does that once for each language.
_LOADING_SECONDS = 1.0
# Some lexers take more than linear time on one long line.
_LONGEST_LINE = 300
_CLASSES = (
    (Comment, "comment"),
    (Keyword, "keyword"),
    (Name.Tag, "keyword"),
    (String, "string"),
    (Literal, "constant"),
    (Name.Builtin, "constant"),
    (Name.Attribute, "constant"),
    (Name.Function, "name"),
    (Name.Class, "name"),
    (Name.Decorator, "name"),
)
# Controls, and marks that change the direction of text, can make code read as something that it is not.
_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f\u200b\u202a-\u202e\u2066-\u2069]")


def colour(files: list[File]) -> None:
    """Gives every line its `html`."""
    loaded_by = time.thread_time() + _LOADING_SECONDS
    for file in takewhile(lambda _: time.thread_time() < loaded_by, files):
        _lexer(PurePosixPath(file.path).name)
    deadline = time.thread_time() + SECONDS_PER_PAGE
    for file in files:
        for line in file.lines:
            line.html = _escaped(line.text)
        if time.thread_time() < deadline and (lexer := _lexer(PurePosixPath(file.path).name)):
            for _, group in groupby(file.lines, lambda line: line.kind == "hunk"):
                hunk = [line for line in group if len(line.text) <= _LONGEST_LINE]
                # Each side is lexed as a whole, so that a string or comment of several lines keeps its colour.
                if any(line.kind == "removed" for line in hunk):
                    _colour_side(lexer, [line for line in hunk if line.old], deadline)
                _colour_side(lexer, [line for line in hunk if line.new], deadline)


def _colour_side(lexer: Any, lines: list[Line], deadline: float) -> None:
    if time.thread_time() > deadline:
        return
    ahead, pieces = iter(lines), list[tuple[str, str]]()
    for _, token, value in lexer.get_tokens_unprocessed("".join(f"{line.text}\n" for line in lines)):
        if time.thread_time() > deadline:
            return
        first, *others = value.split("\n")
        pieces.append((_class_of(token), first))
        for text in others:
            line = next(ahead, None)
            # A lexer may drop or add text, and then its colours are not used.
            if line and "".join(piece for _, piece in pieces) == line.text:
                line.html = mark_safe("".join(_span(name, piece) for name, piece in pieces))
            pieces = [(_class_of(token), text)]


@lru_cache(maxsize=512)
def _lexer(name: str) -> Any:
    found = find_lexer_class_for_filename(name)
    return found and found()


@lru_cache(maxsize=512)
def _class_of(token: Any) -> str:
    return next((name for kind, name in _CLASSES if token in kind), "")


def _span(name: str, text: str) -> str:
    return f'<span class="syntax-{name}">{_escaped(text)}</span>' if name and text else _escaped(text)


def _escaped(text: str) -> SafeString:
    return mark_safe(_HIDDEN.sub(lambda found: f"<mark>U+{ord(found[0]):04X}</mark>", escape(text)))
