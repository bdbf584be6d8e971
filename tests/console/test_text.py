"""Text from agents and plans stays readable, and stays text."""

import html
import random
import re

import pytest

from console import markdown, verbatim


def as_read(rendered):
    return html.unescape(re.sub("<[^>]*>", "", rendered))


def test_every_character_that_an_agent_wrote_is_shown():
    pieces = [
        "**",
        "*",
        "_",
        "`",
        "```",
        "\n",
        " ",
        "# ",
        "a",
        "<b>",
        "&lt;",
        "\\",
        "https://x.y/z",
        '"',
        "[",
        "](",
        "{0}",
    ]
    chance = random.Random(1)
    for _ in range(2000):
        text = "".join(chance.choices(pieces, k=12))
        assert as_read(verbatim.render(text)) == text


def test_marks_still_style_the_text():
    rendered = verbatim.render("**Done**: see `a.py` and https://example.com/a.\n```py\nx = 1\n```\n")
    for part in ("<strong>Done</strong>", "<code><i>`</i>a.py", 'href="https://example.com/a"', 'class="block"'):
        assert part in rendered


@pytest.mark.parametrize("text", ["src/__init__.py", "2*3*4", "src/*/*.py", "a_b_c", "src/**/x and lib/**/y"])
def test_a_description_keeps_names_and_sums(text):
    assert as_read(markdown.render(text)).strip() == text


def test_markdown_loads_no_image_and_links_only_to_the_web():
    rendered = markdown.render("![x](https://example.com/a.png) [y](data:text/html,x) <b>z</b> **bold**")
    assert "<img" not in rendered and "<b>" not in rendered and "<strong>bold</strong>" in rendered
    assert rendered.count("<a ") == 1 and 'href="https://example.com/a.png"' in rendered


@pytest.mark.parametrize(
    "text", ["![[" * 66_000, "![" * 99 + "*" * 9000, "*a " * 66_000], ids=["both", "brackets", "long"]
)
def test_past_the_limits_a_description_is_shown_as_written(text):
    assert markdown.render(text) == f'<div class="verbatim">{text}</div>'
