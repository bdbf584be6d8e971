"""Splitting a card. Its subtasks take its place in the order; it waits for them, and comes back with their results."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise

from boards import fields, terms
from boards.lifecycle import cards, runs
from boards.lifecycle.cross_board import cycle_refusal
from boards.lifecycle.reports import Report
from boards.models import Card, Kind, Order, Outcome
from core import limits
from core.change import Change
from core.errors import Conflict, Invalid


@dataclass(frozen=True, slots=True)
class Subtask:
    title: str
    #: Empty for its number in the list.
    key: str = ""
    body: str = ""
    #: Keys of other subtasks, or of cards that are on the board already.
    blocked_on: Sequence[str] = ()


def split(change: Change, report: Report, subtasks: Sequence[Subtask]) -> None:
    """Ends the agent's claim, at no cost in attempts. If the split is refused, the claim stays."""
    if not runs.end_own(change, report, Outcome.SPLIT, Kind.WORK):
        return
    parent = Card.objects.select_related("board").get(id=report.card_id)
    _refuse_past_the_limits(parent, len(subtasks))
    board, keys = parent.board, _keys(parent, report.run_id, subtasks)
    waits = _waits(parent, subtasks, keys)
    inherited = [x for x in parent.labels if terms.ref_of(x) is None and x.lower() not in fields.CLAIMABLE]
    inherited += ["claimable"] * board.agent_cards_claimable
    made = [
        Card(
            key=key,
            title=subtask.title,
            body=subtask.body,
            labels=[*inherited, *(terms.BLOCKED_ON + ref for ref in waits[key])],
            parent=parent,
            depth=parent.depth + 1,
            **{name: getattr(parent, name) for name in ("priority", "position", "wave", "assignee_id")},
        )
        for key, subtask in zip(keys, subtasks, strict=True)
    ]
    cards.create_for_agents(change, board, made, age_of=parent)
    labels = [*parent.labels, *(terms.BLOCKED_ON + key for key in keys)]
    cards.edit_cards(
        change, [(parent, {"labels": labels, "subtasks": parent.subtasks + len(made), "returns_to": None})]
    )
    change.needs_a_person |= not board.agent_cards_claimable


def _refuse_past_the_limits(parent: Card, count: int) -> None:
    if parent.depth >= limits.SPLIT_DEPTH:
        raise Conflict("split_limit", f"Subtasks may be {limits.SPLIT_DEPTH} deep. Do this card, or fail it.")
    if parent.subtasks + count > limits.SUBTASKS:
        detail = f"A card may have {limits.SUBTASKS} subtasks, and this one would have {parent.subtasks + count}."
        raise Conflict("split_limit", detail)


def _keys(parent: Card, run_id: str, subtasks: Sequence[Subtask]) -> list[str]:
    """Keys stay as they were given if all were, and all are free. Otherwise they start with the parent's."""
    given = [subtask.key or str(number) for number, subtask in enumerate(subtasks, 1)]
    if len({key.lower() for key in given}) < len(given):
        raise Invalid("Two subtasks have the same key. One without a key has its number in the list.")
    prefixes = [""] * all(subtask.key for subtask in subtasks) + [f"{parent.ref[: limits.KEY // 2]}."]
    for prefix in prefixes:
        keys = [prefix + key for key in given]
        if not _known(parent, keys):
            return keys
    return [f"{prefixes[-1]}{run_id[-6:]}.{key}" for key in given]


def _known(parent: Card, keys: Sequence[str]) -> set[str]:
    found = Card.objects.filter(board=parent.board_id, folded_key__in=[key.lower() for key in keys])
    return set(found.exclude(folded_key="").values_list("folded_key", flat=True))


def _waits(parent: Card, subtasks: Sequence[Subtask], keys: list[str]) -> dict[str, list[str]]:
    """By key, what each subtask waits for."""
    siblings = {(one.key or str(n)).lower(): key for n, (one, key) in enumerate(zip(subtasks, keys, strict=True), 1)}
    others = [ref for one in subtasks for ref in one.blocked_on if ref.lower() not in siblings]
    if unknown := {ref.lower() for ref in others} - _known(parent, others):
        raise Invalid(f"blocked_on: no subtask, and no card on this board, has the key '{min(unknown)}'.")
    waits = {
        key: [siblings.get(ref.lower(), ref) for ref in one.blocked_on] for key, one in zip(keys, subtasks, strict=True)
    }
    if parent.board.order == Order.SEQUENTIAL:
        # They share one position, so only labels can keep them in line.
        for earlier, later in pairwise(_in_line(waits)):
            waits[later].append(earlier)
    return waits


def _in_line(waits: dict[str, list[str]]) -> list[str]:
    """As they were listed, except that none comes before one that it waits for."""
    places = {key: place for place, key in enumerate(waits)}
    graph = TopologicalSorter({key: [ref for ref in refs if ref in waits] for key, refs in waits.items()})
    try:
        graph.prepare()
    except CycleError as error:
        raise cycle_refusal(error.args[1][::-1]) from None
    line: list[str] = []
    ready: list[tuple[int, str]] = []
    while graph.is_active():
        for key in graph.get_ready():
            heappush(ready, (places[key], key))
        line.append(heappop(ready)[1])
        graph.done(line[-1])
    return line
