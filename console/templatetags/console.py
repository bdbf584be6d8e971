"""The small pieces that pages and list columns share. Each escapes what it is given."""

import re
from datetime import datetime
from typing import Any
from zlib import crc32

import orjson
from django import template
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from boards import fields, terms
from boards.eligibility import Reason, listed
from boards.models import Board, Card
from console import activity, markdown, needs, verbatim
from console.columns import COLUMNS, column_of, state_of, to_do

register = template.Library()
register.filter("markdown", markdown.render)
register.filter("verbatim", verbatim.render)
register.filter("excerpt", activity.excerpt)
register.filter("tally", needs.tally)
register.filter("column", column_of)
register.filter("state", state_of)
register.filter("to_do", to_do)
register.filter("listed", listed)

_TONES = {
    "good": ("completed", "approved", "answered", "installed", "waiting", "created", "connected", "new"),
    "running": ("working", "claimed", "pending", "updated"),
    "accent": ("offered", "admin", "asked", "split"),
    "bad": ("failed", "expired", "rejected", "tripped", "silent", "conflict", "stale", "cost_budget", "run_budget"),
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words}
_WORDS = {
    "agent_not_in_config": "not dispatched to",
    "cost_budget": "budget spent",
    "run_budget": "runs used up",
    "waiting": "listening",
}
_REASON_ICONS = {
    "blocked": "account_tree",
    "out_of_turn": "low_priority",
    "held": "pause_circle",
    "offered": "arrow_forward",
    "disabled": "power_settings_new",
    "not_claimable": "label_off",
    "no_grant": "person_off",
    "routing": "person_off",
    "at_capacity": "hourglass_empty",
    "retry_backoff": "replay",
    "not_before": "schedule",
    "reserved": "person",
    "asked": "forum",
    "awaits_reviewer": "rate_review",
    "with_reviewer": "rate_review",
    "no_reviewer": "person_off",
}
_OF_AGENTS = {"at_capacity", "paused", "tripped", "silent", "cost_budget", "run_budget", "agent_not_in_config"}
_STOPPED_NAMES = {"blocked": "Blocked", "in_progress": "In progress, with no agent"}
_PRIORITY_NAMES = {number: word for word, number in fields.PRIORITY_WORDS.items()}


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<span class="material-symbols-outlined" aria-hidden="true">{}</span>', name)


@register.filter
def ago(at: datetime | None, style: str = "ago") -> str:
    """live.js words it, as `ago`, `since`, `clock` or `day`, and keeps it current."""
    if at is None:
        return "never"
    return format_html('<time datetime="{}" data-as="{}">{}</time>', at.isoformat(), style, f"{at:%Y-%m-%d %H:%M} UTC")


@register.filter
def duration(seconds: float | None) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds and seconds >= size:
            return f"{round(seconds / size, 1):g} {unit}"
    return "" if seconds is None else f"{round(seconds, 1):g} s"


@register.filter
def took(run: Any) -> str:
    return duration((run.ended_at - run.claimed_at).total_seconds()) if run.ended_at and run.claimed_at else ""


@register.filter
def number(count: int) -> str:
    return f"{count:,}"


@register.filter
def compact(count: int) -> str:
    for unit, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= size:
            return f"{round(count / size, 1):g}{unit}"
    return str(count)


@register.filter
def cost(amount: float) -> str:
    """With no currency, since agents report it in a unit of their own. A small one does not show as nothing."""
    return f"{amount:.4f}" if 0 < amount < 0.01 else f"{amount:,.2f}"


@register.filter
def plain_output(text: str) -> str:
    """Without a terminal's colour codes."""
    return re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)


@register.filter
def hue(name: str) -> int:
    return crc32(name.encode()) % 360


@register.filter
def as_json(value: Any) -> str:
    return orjson.dumps(value).decode()


@register.filter
def badge(word: str) -> SafeString:
    shown = _WORDS.get(word, word.replace("_", " "))
    return format_html('<span class="badge {}">{}</span>', _TONE_OF.get(word, ""), shown)


@register.filter
def reason_icon(code: str) -> str:
    return _REASON_ICONS.get(code, "info")


@register.filter
def chief_reason(reasons: list[Reason]) -> str:
    """Where several agents are each unavailable, naming the first alone would mislead."""
    if sum(reason.code in _OF_AGENTS for reason in reasons) > 1 and reasons[0].code in _OF_AGENTS:
        return "No agent that may take it is free."
    return reasons[0].detail.replace("(in_progress)", "(running)").replace("(in_review)", "(in review)")


@register.filter
def first_word(text: str) -> str:
    return text.partition(" ")[0]


@register.filter
def who(actor: str) -> str:
    return actor.partition(":")[2] or actor.capitalize()


@register.filter
def avatar(name: str) -> SafeString:
    name = name.partition(":")[2] or name
    return format_html('<span class="avatar" style="--h:{}" aria-hidden="true">{}</span>', hue(name), name[:1])


@register.filter
def state_icon(card: Card) -> SafeString:
    return format_html('<span class="state {}" role="img" aria-label="{}"></span>', state_of(card), state_name(card))


@register.filter
def state_name(card: Card) -> str:
    column = state_of(card)
    return _STOPPED_NAMES.get(card.status, "Held") if column == "held" else COLUMNS[column].title


@register.filter
def priority(value: int) -> str:
    if not value:
        return ""
    name = _PRIORITY_NAMES.get(value, f"Priority {value}")
    return format_html('<span class="priority" data-level="{}">{}</span>', max(0, min(value, 4)), name.capitalize())


@register.filter
def plain_labels(labels: list[str]) -> list[str]:
    """Without those that have a place of their own on the page."""
    return [x for x in labels if x.lower() not in fields.CLAIMABLE and terms.ref_of(x) is None]


@register.filter
def chips(labels: list[str], most: int = 3) -> SafeString:
    labels = plain_labels(labels)
    shown = labels[:most] + ([f"+{len(labels) - most}"] if len(labels) > most else [])
    return format_html_join("", '<span class="chip" style="--h:{}">{}</span>', ((hue(x.lower()), x) for x in shown))


@register.filter
def card_link(card: Card | None) -> str:
    if card is None:
        return "a deleted card"
    key = format_html('<span class="key">{}</span>', card.key) if card.key else ""
    url = reverse("admin:card", args=[card.id])
    return format_html('<a class="named" href="{}">{}{}<span>{}</span></a>', url, state_icon(card), key, card.title)


@register.filter
def agent_link(name: str) -> SafeString:
    url = reverse("admin:agent", args=[name])
    return format_html('<a class="named" href="{}">{}<span>{}</span></a>', url, avatar(name), name)


@register.filter
def board_link(board: Board) -> SafeString:
    mark = format_html('<i class="swatch" style="--h:{}"></i>', hue(board.slug))
    return format_html(
        '<a class="named" href="{}">{}<span>{}</span></a>', reverse("admin:board", args=[board.slug]), mark, board
    )


def edit_link(row: Any, words: str) -> str:
    """For a row of a screen's list, which knows whether this person may edit it."""
    if not row.is_editable:
        return format_html("<b>{}</b>", words)
    url = reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])
    return format_html('<a class="link" href="{}">{}</a>', url, words)


@register.simple_tag
def progress(counts: dict[str, int]) -> SafeString:
    parts = [(name, counts[name]) for name in reversed(COLUMNS) if counts.get(name) and name != "cancelled"]
    words = ", ".join(f"{count:,} {COLUMNS[name].title.lower()}" for name, count in parts) or "No cards"
    bars = format_html_join("", '<i class="{}" style="flex-grow:{}"></i>', parts)
    return format_html('<span class="progress" role="img" aria-label="{0}" title="{0}">{1}</span>', words, bars)


@register.simple_block_tag(takes_context=True)
def dialog(
    context: template.Context, content: str, name: str, title: str, url: str, submit: str, tone: str = "primary"
) -> str:
    """A form that a button with `data-opens="NAME"` brings up."""
    values = {"content": content, "name": name, "title": title, "url": url, "submit": submit, "tone": tone}
    return render_to_string("console/parts/dialog.html", values | {"csrf_token": context.get("csrf_token")})


@register.inclusion_tag("console/parts/empty.html")
def empty(symbol: str, title: str, text: str = "") -> dict[str, str]:
    return {"symbol": symbol, "title": title, "text": text}


@register.filter
def run_badge(run: Any) -> SafeString:
    return badge(run.state)
