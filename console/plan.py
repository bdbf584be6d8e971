"""A board's waves, and the picture of its dependencies."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from statistics import fmean
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q

from boards.models import CLOSED, Board, Card, Dependency
from console.columns import COLUMNS, column_of

MOST_WAVES = 24
MOST_WAITING = 60
MOST_CARDS = 120
NODE_WIDTH, NODE_HEIGHT, ACROSS, DOWN = 184, 52, 232, 66


def waves(board: Board) -> dict[str, Any]:
    """Each wave's cards by column, from just before the first unfinished wave."""
    by_wave: defaultdict[int, Counter[str]] = defaultdict(Counter)
    groups = board.cards.exclude(wave=None).values_list("wave", "status", "hold").annotate(n=Count("*"))
    for wave, status, hold, count in groups:
        by_wave[wave or 0][column_of(status, hold)] += count
    rows = [
        {
            "number": wave,
            "total": found.total(),
            "counts": {name: found[name] for name in COLUMNS},
            "done": found["done"],
        }
        for wave, found in sorted(by_wave.items())
    ]
    unfinished = next((at for at, row in enumerate(rows) if row["done"] != row["total"]), len(rows))
    start = max(0, min(unfinished - 2, len(rows) - MOST_WAVES))
    return {"shown": rows[start : start + MOST_WAVES], "count": len(rows)}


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
    blockers = defaultdict(list)
    for card_id, blocker_id in links:
        blockers[card_id].append(blocker_id)
    cards = Card.objects.only("key", "title", "status", "hold", "position").in_bulk({i for link in links for i in link})
    blockers = defaultdict(list, {i: [b for b in some if b in cards] for i, some in blockers.items() if i in cards})

    depth: dict[str, int] = {}
    layers = defaultdict(list)
    for card_id in TopologicalSorter(blockers).static_order():
        depth[card_id] = 1 + max((depth[blocker] for blocker in blockers.get(card_id, ())), default=-1)
        layers[depth[card_id]].append(card_id)
    tallest = max(map(len, layers.values()), default=0)
    rows: dict[str, float] = {}
    for _, layer in sorted(layers.items()):
        # Level with its blockers, a card's lines cross fewest others.
        layer.sort(key=lambda i: (fmean([rows[b] for b in blockers[i]] or [0]), cards[i].position))
        rows |= {card_id: at + (tallest - len(layer)) / 2 for at, card_id in enumerate(layer)}

    at = {i: (depth[i] * ACROSS, round(rows[i] * DOWN)) for i in rows}
    return Picture(
        [{"card": cards[i], "x": x, "y": y} for i, (x, y) in at.items()],
        [
            {"path": _curve(at[b], at[i]), "met": cards[b].status in CLOSED, "blocker": b, "card": i}
            for i, some in blockers.items()
            for b in some
        ],
        width=(len(layers) - 1) * ACROSS + NODE_WIDTH,
        height=(tallest - 1) * DOWN + NODE_HEIGHT,
        is_partial=is_partial,
    )


def _links(board: Board) -> tuple[list[tuple[str, str]], bool]:
    """(card, blocker) pairs, and whether some were left out."""
    known = Dependency.objects.filter(blocker__isnull=False)
    waiting = board.cards.filter(Exists(known.filter(card=OuterRef("pk")))).order_by("position")
    ids = list(waiting.values_list("id", flat=True)[: MOST_WAITING + 1])
    is_partial = len(ids) > MOST_WAITING
    if is_partial:
        ids = list(waiting.filter(~Q(status__in=CLOSED)).values_list("id", flat=True)[:MOST_WAITING]) or ids
    pairs = known.filter(card__in=ids).order_by("card__position", "id").values_list("card", "blocker")
    links, seen = [], set[str]()
    for pair in pairs[: MOST_CARDS * 5]:
        seen.update(pair)
        if len(seen) > MOST_CARDS:
            return links, True
        links.append(pair)
    return links, is_partial or len(links) == MOST_CARDS * 5


def _curve(start: tuple[int, int], end: tuple[int, int]) -> str:
    x1, y1, x2, y2 = start[0] + NODE_WIDTH, start[1] + NODE_HEIGHT // 2, end[0], end[1] + NODE_HEIGHT // 2
    bend = (ACROSS - NODE_WIDTH) // 2
    return f"M{x1} {y1}H{x2 - 2 * bend}C{x2 - bend} {y1} {x2 - bend} {y2} {x2 - 3} {y2}"
