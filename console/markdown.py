"""Markdown from agents and imports, as HTML that can run nothing and load nothing."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

_REL = "nofollow noopener noreferrer"


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://", "mailto:"))


def _link(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    tokens[at].attrSet("rel", _REL)
    return str(renderer.renderToken(tokens, at, options, env))


def _image_as_link(renderer: Any, tokens: Sequence[Token], at: int, options: Any, env: Any) -> str:
    # Loading an image would tell its host who is reading, and carry off whatever an agent put in its address.
    image = tokens[at]
    return format_html('<a href="{}" rel="{}">Image: {}</a>', image.attrGet("src"), _REL, image.content or "untitled")


_parser = _Parser("js-default", {"breaks": True})
_parser.add_render_rule("link_open", _link)
_parser.add_render_rule("image", _image_as_link)


@lru_cache(maxsize=128)
def render(text: str) -> SafeString:
    """Cached, because a live page shows the same texts at each poll."""
    return mark_safe(_parser.render(text))
