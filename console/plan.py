"""A board's waves, and the picture of its dependencies."""

from collections import defaultdict
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from statistics import fmean
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q

from boards.models import CLOSED, UNGATED, Board, Card, Dependency, Order
from console.columns import counts

MOST_WAVES = 24
MOST_WAITING = 60
MOST_CARDS = 120
NODE_WIDTH, NODE_HEIGHT, ACROSS = 176, 52, 228


def waves(board: Board) -> dict[str, Any]:
    """Each wave's cards by column, from just before the first unfinished wave."""
    by_wave = counts(board.owner_id, [board], by="stage") if board.order == Order.WAVES else {}
    rows = [
        {"number": wave, "total": found.total(), "counts": found, "done": found["done"]}
        for wave, found in sorted(by_wave.items())
        if wave != UNGATED
    ]
    unfinished = next((at for at, row in enumerate(rows) if row["done"] != row["total"]), len(rows))
    start = max(0, min(unfinished - 2, len(rows) - MOST_WAVES))
    return {"shown": rows[start : start + MOST_WAVES], "count": len(rows)}


class Spot(NamedTuple):
    """A card, or room for its line to pass a layer: a line behind another card would seem to end there."""

    card: str
    layer: int
    is_card: bool = True

    @property
    def room(self) -> int:
        return NODE_HEIGHT + 14 if self.is_card else 12


@dataclass
class Picture:
    nodes: list[dict[str, Any]] = field(default_factory=list)
    edges: list[dict[str, Any]] = field(default_factory=list)
    width: int = 0
    height: int = 0
    is_partial: bool = False


def picture(board: Board) -> Picture:
    """Blockers left of the cards that wait for them. Of a large plan, the part that is next."""
    links, is_partial = _links(board)
    cards = Card.objects.only("key", "title", "status", "hold", "position").in_bulk({i for link in links for i in link})
    before = _layered([link for link in links if cards.keys() >= set(link)])
    layers = defaultdict(list)
    for spot in before:
        layers[spot.layer].append(spot)
    height = max((sum(spot.room for spot in layer) for layer in layers.values()), default=0)
    middle: dict[Spot, int] = {}
    for _, layer in sorted(layers.items()):
        # Level with what comes before it, a spot's lines cross fewest others.
        layer.sort(key=lambda spot: (fmean([middle[one] for one in before[spot]] or [0]), cards[spot.card].position))
        top = (height - sum(spot.room for spot in layer)) // 2
        for spot in layer:
            middle[spot], top = top + spot.room // 2, top + spot.room
    return Picture(
        [
            {"card": cards[spot.card], "x": spot.layer * ACROSS, "y": y - NODE_HEIGHT // 2}
            for spot, y in middle.items()
            if spot.is_card
        ],
        [
            {"path": _curve(spot, middle[one], middle[spot]), "met": cards[one.card].status in CLOSED}
            for spot, some in before.items()
            for one in some
        ],
        width=(len(layers) - 1) * ACROSS + NODE_WIDTH,
        height=height,
        is_partial=is_partial,
    )


def _layered(links: list[tuple[str, str]]) -> dict[Spot, set[Spot]]:
    """Each spot, with those in the layer before it that lead to it."""
    blockers = defaultdict(list)
    for card_id, blocker_id in links:
        blockers[card_id].append(blocker_id)
    spots: dict[str, Spot] = {}
    before: dict[Spot, set[Spot]] = {}
    for card_id in TopologicalSorter(blockers).static_order():
        own = [spots[blocker] for blocker in blockers.get(card_id, ())]
        spots[card_id] = spot = Spot(card_id, 1 + max((one.layer for one in own), default=-1))
        before[spot] = set()
        for last in own:
            for layer in range(last.layer + 1, spot.layer):
                passage = Spot(last.card, layer, is_card=False)
                before[passage], last = {last}, passage
            before[spot].add(last)
    return before


def _links(board: Board) -> tuple[list[tuple[str, str]], bool]:
    """(card, blocker) pairs, and whether some were left out."""
    known = Dependency.objects.filter(blocker__isnull=False)
    waiting = board.cards.filter(Exists(known.filter(card=OuterRef("pk")))).order_by("position")
    ids = list(waiting.values_list("id", flat=True)[: MOST_WAITING + 1])
    is_partial = len(ids) > MOST_WAITING
    if is_partial:
        ids = list(waiting.filter(~Q(status__in=CLOSED)).values_list("id", flat=True)[:MOST_WAITING]) or ids
    pairs = known.filter(card__in=ids).order_by("card__position", "id").values_list("card", "blocker")
    links: list[tuple[str, str]] = []
    seen: set[str] = set()
    for pair in pairs[: MOST_CARDS * 5]:
        seen.update(pair)
        if len(seen) > MOST_CARDS:
            return links, True
        links.append(pair)
    return links, is_partial or len(links) == MOST_CARDS * 5


def _curve(to: Spot, from_y: int, to_y: int) -> str:
    x, gap = to.layer * ACROSS, ACROSS - NODE_WIDTH
    curve = f"M{x - gap} {from_y}C{x - gap // 2} {from_y} {x - gap // 2} {to_y} {x} {to_y}"
    return curve if to.is_card else f"{curve}h{NODE_WIDTH}"
