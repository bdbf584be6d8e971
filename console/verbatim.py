"""What agents and people wrote, with every character kept. Markdown's marks style the text, and stay visible."""

import re

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

LINK_REL = "nofollow noopener noreferrer"

# No pattern reads past the next mark of its own kind, so the time is linear in the text.
_STYLED = re.compile(
    r"(?P<block>^```[^`\n]*\n(?:(?!```).*\n)*+```$\n?)"
    r"|`(?P<code>[^`\n]++)`"
    r"|(?<![\w*/])\*\*(?P<strong>[^\s*/][^*`\n]*+)\*\*(?![\w*/])"
    r"|(?P<heading>^#{1,6} .+)"
    r"""|(?P<url>https?://[^\s<>"'`()\[\]]*[\w/])""",
    re.MULTILINE,
)
_HTML = {
    "block": '<code class="block">{0}</code>',
    "code": "<code><i>`</i>{0}<i>`</i></code>",
    "strong": "<i>**</i><strong>{0}</strong><i>**</i>",
    "heading": "<strong>{0}</strong>",
    "url": f'<a href="{{0}}" rel="{LINK_REL}">{{0}}</a>',
}


def render(text: str) -> SafeString:
    parts, done = list[str](), 0
    for found in _STYLED.finditer(text):
        kind = str(found.lastgroup)
        parts += escape(text[done : found.start()]), _HTML[kind].format(escape(found[kind]))
        done = found.end()
    return mark_safe(f'<div class="verbatim">{"".join(parts)}{escape(text[done:])}</div>')
