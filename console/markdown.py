"""A card's description, from Markdown, as HTML that can run nothing and load nothing."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from console import verbatim
from console.verbatim import LINK_REL

# Past either limit, a text is shown as it was written.
MOST_CHARACTERS = 30_000
# From each "[", the parser looks ahead for its "]". Brackets that never close make that take quadratic time.
MOST_STEPS_AHEAD = 20_000


class _TooSlow(Exception):
    pass


class _InlineParser(ParserInline):
    def skipToken(self, state: StateInline) -> None:
        state.env["steps"] = state.env.get("steps", 0) + 1
        if state.env["steps"] > MOST_STEPS_AHEAD:
            raise _TooSlow
        super().skipToken(state)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://", "mailto:"))


def _link(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    tokens[at].attrSet("rel", LINK_REL)
    return str(renderer.renderToken(tokens, at, options, env))


def _image_as_link(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    # Loading an image would tell its host who is reading, and carry off whatever an agent put in its address.
    image = tokens[at]
    name = image.content or "untitled"
    return format_html('<a href="{}" rel="{}">Image: {}</a>', image.attrGet("src"), LINK_REL, name)


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Leaves the marks in `__init__.py`, `2*3*4` and `src/*/*.py` as they are."""
    if silent or state.src[state.pos] != "*":
        return False
    stars = state.scanDelims(state.pos, True)
    if stars.can_open and stars.can_close:
        state.pending += "*" * stars.length
        state.pos += stars.length
        return True
    return emphasis.tokenize(state, silent)


_parser = _Parser("js-default", {"breaks": True})
_parser.inline = _InlineParser()
# A reference repeats its address at each use, so a short text could make a huge page.
_parser.disable("reference")
_parser.inline.ruler.at("emphasis", _emphasis)
_parser.add_render_rule("link_open", _link)
_parser.add_render_rule("image", _image_as_link)


@lru_cache(maxsize=128)
def render(text: str) -> SafeString:
    """Cached, because a live page shows the same texts at each poll."""
    if len(text) <= MOST_CHARACTERS:
        with suppress(_TooSlow):
            return mark_safe(_parser.render(text))
    return verbatim.render(text)
