"""A board's plan as a picture: its steps from top to bottom, each with the cards that can run side by side."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from boards.models import CLOSED, UNGATED, Board, Card, Dependency, Order
from console.columns import BRIEF, counts

MOST_CARDS = 300
_DONE_SHOWN = 10


@dataclass(frozen=True)
class Step:
    title: str
    #: The wave or position, where the board's order goes by one.
    stage: int | None
    #: A card is in a later row than any that it waits for. Each has its `blockers`.
    rows: list[list[Card]]
    #: Of the whole wave, also where the picture shows a part of it.
    counts: Counter[str] | None = None


@dataclass(frozen=True)
class Picture:
    steps: list[Step]
    is_partial: bool


def picture(board: Board, gate: int | None) -> Picture:
    cards, is_partial = _cards(board, gate)
    by_id: dict[str, Any] = {card.id: card for card in cards}
    for card in by_id.values():
        card.blockers = []
    links = Dependency.objects.filter(card__in=list(by_id), blocker__isnull=False).select_related("blocker__board")
    for link in links.only("card", *(f"blocker__{name}" for name in (*BRIEF, "board__slug"))).order_by("id")[
        : MOST_CARDS * 10
    ]:
        by_id[link.card_id].blockers.append(link.blocker)
    by_stage = defaultdict(list)
    for card in cards:
        by_stage[card.stage].append(card)
    if board.order == Order.PRIORITY:
        return Picture([Step(f"Step {n}", None, [row]) for n, row in enumerate(_rows(cards), 1)], is_partial)
    is_waves = board.order == Order.WAVES
    word, totals = ("Wave", counts(board.owner_id, [board], by="stage")) if is_waves else ("No.", {})
    steps = [
        Step("Any time" if stage == UNGATED else f"{word} {stage}", stage, _rows(some), totals.get(stage))
        for stage, some in by_stage.items()
    ]
    return Picture(steps, is_partial)


def _cards(board: Board, gate: int | None) -> tuple[list[Card], bool]:
    """In the board's order. Of a large plan, those that are next, after a few that came just before."""
    # Only waves differ from the order of positions, which has an index.
    order = ("stage", "position") if board.order == Order.WAVES else ("position",)
    cards = Card.objects.filter(board=board).only(*BRIEF, "stage").order_by(*order)
    if len(found := list(cards[: MOST_CARDS + 1])) <= MOST_CARDS:
        return found, False
    if gate is None:
        return list(cards.exclude(status__in=CLOSED)[:MOST_CARDS]) or found[:MOST_CARDS], True
    before = list(cards.filter(stage__lt=gate).reverse()[:_DONE_SHOWN])[::-1]
    return [*before, *cards.filter(stage__gte=gate)[: MOST_CARDS - len(before)]], True


def _rows(cards: list[Any]) -> list[list[Card]]:
    ids = {card.id for card in cards}
    blockers = {card.id: [one.id for one in card.blockers if one.id in ids] for card in cards}
    try:
        TopologicalSorter(blockers).prepare()
    except CycleError:
        # Only a cycle of unfinished cards is refused, so each that is left has a finished card in it.
        blockers |= {card.id: [] for card in cards if card.status in CLOSED}
    depth: dict[str, int] = {}
    for card_id in TopologicalSorter(blockers).static_order():
        depth[card_id] = 1 + max((depth[one] for one in blockers[card_id]), default=-1)
    rows: list[list[Card]] = [[] for _ in set(depth.values())]
    for card in cards:
        rows[depth[card.id]].append(card)
    return rows
