"""The items of "needs a person" as the console shows them: each with a button that cures it, or leads to its cure."""

from collections import Counter
from typing import Any, NamedTuple

from django.urls import reverse
from django.utils.text import Truncator

from agents.tokens import Caller
from boards.access import Right, may
from dispatch_queue import attention

_ICONS = {
    "question": "help",
    "review": "rate_review",
    "out_of_attempts": "error",
    "stalled": "pause_circle",
    "no_agent": "person_off",
    "no_listener": "hearing_disabled",
    "agent_tripped": "bolt",
    "agent_blocked": "lock",
    "budget_spent": "savings",
    "cost_unreported": "savings",
    "branch_failing": "report",
    "link_at_limit": "sync_problem",
    "webhook_failing": "webhook",
}
_RIGHTS = {"question": Right.REVIEW, "review": Right.REVIEW, "webhook_failing": Right.OWN}


class Button(NamedTuple):
    label: str
    url: str
    posts: bool = False


def with_cure(caller: Caller, item: dict[str, Any]) -> dict[str, Any]:
    """Somebody whose role cannot cure it gets neither the button nor the advice."""
    can_cure = may(caller, _RIGHTS.get(item["kind"], Right.MANAGE))
    return item | {
        "icon": _ICONS.get(item["kind"], "warning"),
        "tone": "review" if item["kind"] in ("question", "review") else "bad",
        "text": Truncator(item["detail"][:400]).chars(220),
        "url": _subject(item) if can_cure else _subject(item, "index"),
        "button": _button(item) if can_cure else None,
        "cure": item["cure"] if can_cure else "",
    }


def _url(name: str, *arguments: str) -> str:
    return reverse(f"admin:{name}", args=arguments)


def _subject(item: dict[str, Any], otherwise: str = "dispatch_queue_config_changelist") -> str:
    if item["cause"] == "bus":
        return _url("question", item["key"].removeprefix("question:"))
    if item["kind"] == "link_at_limit":
        return _url("bus_link_changelist")
    for kind, page in (("card", "card"), ("agent", "agent"), ("board", "board_report")):
        if item[kind]:
            return _url(page, item[kind])
    return _url(otherwise)


def _button(item: dict[str, Any]) -> Button:
    card, agent, board = item["card"], item["agent"], item["board"]
    match item["cause"] or item["kind"]:
        case "question":
            return Button("Answer", f"{_subject(item)}#question")
        case "bus":
            return Button("Answer", _subject(item))
        case "review":
            return Button("Review", _subject(item))
        case "out_of_attempts":
            return Button("Try again", _url("card_act", card, "resume"), posts=True)
        case "held" | "blocked" | "unclaimed":
            return Button("Resume", _url("card_act", card, "resume"), posts=True)
        case "not_claimable":
            return Button("Make claimable", _url("card_act", card, "claimable"), posts=True)
        case "passed_over":
            return Button("Raise its priority", f"{_url('boards_card_change', card)}#id_priority")
        case "paused":
            return Button("Resume an agent", _url("agents_agent_changelist"))
        case "agent_tripped" | "agent_blocked":
            return Button(f"Resume {agent}", _url("agent_act", agent, "resume"), posts=True)
        case "no_grant":
            return Button("Give a grant", _url("board_routing", board))
        case "routing":
            return Button("Change the routing", _url("board_routing", board))
        case "disabled":
            return Button("Switch dispatch on", _url("switch"), posts=True)
        case "board_not_in_config" | "agent_not_in_config":
            return Button("Open the settings", _url("dispatch_queue_config_changelist"))
        case "absent":
            return Button("Start an agent", _url("agents_agent_changelist"))
        case "budget_spent" | "cost_unreported" | "link_at_limit":
            return Button("See the limit", _subject(item))
        case "branch_failing":
            return Button("Add a card to fix it", f"{_url('boards_card_add')}?board={board}")
        case "webhook_failing":
            return Button("See the webhook", _subject(item))
    return Button("Open", _subject(item))


def tally(items: list[dict[str, Any]]) -> str:
    """Their number, with a plus where the list has been cut: it holds only so many of each kind."""
    kinds = Counter((item["kind"], item["cause"]) for item in items)
    return f"{len(items):,}{'+' if max(kinds.values()) >= attention.MOST else ''}" if items else ""
