"""A board's routing rules: the first whose label or title text a card has names the agents that may take it.

A card stores that rule's number as its *route*, except that the board's `common_rule` and 0 swap numbers. New rules
can so leave the largest group of cards as it is stored.
"""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

from agents.models import Agent
from core import limits
from core.errors import Invalid

Rule = dict[str, Any]
_SHAPE = 'A routing rule is {"label": TEXT, "agents": [NAME]} or {"title": TEXT, "agents": [NAME]}.'


class Routed(Protocol):
    """A board, or the scheduler's snapshot of one."""

    @property
    def routing(self) -> list[Rule]: ...
    @property
    def common_rule(self) -> int: ...


def rule_for(rules: Sequence[Rule], title: str, folded_labels: Collection[str]) -> int:
    """The number of the first matching rule, from 1; or 0."""
    title = title.lower()
    for number, rule in enumerate(rules, 1):
        if rule["label"].lower() in folded_labels if "label" in rule else rule["title"].lower() in title:
            return number
    return 0


def swapped(number: int, common_rule: int) -> int:
    """The route of a rule's number, or the number of a route's rule."""
    return 0 if number == common_rule else number or common_rule


def agents_of(board: Routed, route: int) -> list[str] | None:
    """The names that a route allows; None allows all."""
    number = swapped(route, board.common_rule)
    return board.routing[number - 1]["agents"] if 0 < number <= len(board.routing) else None


def allows(board: Routed, route: int, agent_name: str) -> bool:
    names = agents_of(board, route)
    return names is None or agent_name in names


def clean(owner_id: int, rules: object, earlier: Sequence[Rule] = ()) -> list[Rule]:
    """The rules as they are stored. A name from the `earlier` ones may stay, though its agent has been deleted."""
    if not isinstance(rules, list) or len(rules) > limits.ROUTING_RULES:
        raise Invalid(f"Routing is a list of at most {limits.ROUTING_RULES} rules.")
    cleaned = [_clean_rule(rule) for rule in rules]
    names = {name for rule in cleaned for name in rule["agents"]}
    known = Agent.objects.filter(owner_id=owner_id, name__in=names).values_list("name", flat=True)
    if unknown := names.difference(known, *(rule["agents"] for rule in earlier)):
        raise Invalid(f"The routing names agents that do not exist: {', '.join(sorted(unknown))}.")
    return cleaned


def _clean_rule(rule: object) -> Rule:
    if not isinstance(rule, dict) or set(rule) not in ({"label", "agents"}, {"title", "agents"}):
        raise Invalid(_SHAPE)
    by = "label" if "label" in rule else "title"
    if not isinstance(rule["agents"], list) or not rule["agents"]:
        raise Invalid(_SHAPE)
    for text in (rule[by], *rule["agents"]):
        if not isinstance(text, str) or not text.strip() or len(text) > limits.LABEL or "\0" in text:
            raise Invalid(_SHAPE)
    return {by: rule[by].strip(), "agents": list(dict.fromkeys(rule["agents"]))}
