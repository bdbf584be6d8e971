"""Turns a function and REST's serializers into one of the agents' tools."""

from collections.abc import Callable
from inspect import iscoroutinefunction
from typing import Any

from agents.tokens import Caller
from api.mcp.arguments import described
from api.mcp.serving import Json, Tool
from api.serializers import Strict, read
from core import limits, threads

# A model reads every card of a page, so a page is shorter than over REST.
PAGE = 20
_MEANINGS = {
    "card": "The card's id, which starts with tsk-.",
    "run": "The run id from your claim of this card, which starts with run-.",
    "wait_seconds": f"How long to wait if there is no card yet, up to {limits.WAIT_SECONDS}. Default: 0.",
    "lease_seconds": "How long the claim lasts without a heartbeat. Leave it out unless you were told a value.",
    "result": "What you did and found, for the owner and for the cards that wait for this one.",
    "reason": "What happened, for the owner and for whoever gets the card next.",
    "cost": "What this attempt cost, only if you know it.",
    "tokens": "How many tokens this attempt used, only if you know it.",
    "evidence": "Where your change is in git, and how the project's check went. Give only what you have seen.",
    "question": "One question, complete in itself, with the options that you see.",
    "lines": "What you are doing, a line at a time. Put no secret in it.",
    "until": "An ISO 8601 time. Without it, the pause lasts until you call resume.",
    "board": "The board's slug, as in a card's `board`.",
    "key": "A card's short name within its board.",
    "labels": "`blocked-on:ID` makes the card wait for another; `role:NAME` says what kind of work it is.",
    "label": "Only cards that have all of these labels.",
    "not_before": "An ISO 8601 time before which the card is not handed out.",
    "limit": f"Cards per page. Default: {PAGE}.",
}
TOOLS: list[Tool] = []


def tool(*kinds: type[Strict], read_only: bool = False, waits: bool = False) -> Callable[[Callable[..., Any]], None]:
    """Takes the fields of REST's serializers as arguments. A plain function runs on the API's threads."""

    def register(call: Callable[..., Any]) -> None:
        kind = type(call.__name__, kinds, {})
        is_async = iscoroutinefunction(call)

        async def run(agent: Caller, arguments: Json) -> Json:
            given = read(kind, arguments)
            return await (call(agent, given) if is_async else threads.api.run(call, agent, given))

        description = " ".join((call.__doc__ or "").split())
        TOOLS.append(Tool(call.__name__, description, run, *described(kind, _MEANINGS), read_only, waits))

    return register
