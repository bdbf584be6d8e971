"""Fits a plan's positions, or its waves, among the cards that a board already has."""

from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate
from math import inf

from django.db.models import Max

from boards.importers.merging.matching import Match
from boards.importers.records import Plan
from boards.models import Board

Place = int | None


@dataclass
class Placing:
    #: For each record, [where the file puts it, where that is on the board].
    places: list[list[Place]]
    #: The new place of each card that has to move, by id. Some are not the plan's, and only make room.
    moves: dict[str, Place] = field(default_factory=dict)


def place(board: Board, plan: Plan, matches: list[Match | None], column: str) -> Placing:
    """A new plan goes after everything else. An edited one stays where it is, and grows or shrinks there."""
    wanted: list[Place] = [getattr(record, column) for record in plan.records]
    current: list[Place] = [getattr(match, column) if match else None for match in matches]
    # With nothing remembered, a card is taken to be where an earlier file put it.
    before = [
        list(getattr(match.snapshot, column)) if match and match.snapshot else [now, now]
        for match, now in zip(matches, current, strict=True)
    ]
    if all(match and want == old[0] for match, want, old in zip(matches, wanted, before, strict=True)):
        return Placing(before)

    moved_here = {at for at, now in enumerate(current) if before[at][1] not in (now, None)}
    follows_file = {match.id: at for at, match in enumerate(matches) if match and at not in moved_here}
    pairs = ((current[at], wanted[at]) for at in follows_file.values())
    anchors = [(now, want) for now, want in pairs if now is not None and want is not None]
    if anchors:
        numbers, moves = _interleave(board, column, wanted, sorted(anchors), follows_file)
    else:
        end = last(board, column)
        offset = 0 if end is None else end + (0 in wanted)
        numbers, moves = {want: want + offset for want in wanted if want is not None}, {}

    places = [[want, None if want is None else numbers[want]] for want in wanted]
    for at in moved_here:
        places[at][1] = before[at][1]
    moves |= {card_id: places[at][1] for card_id, at in follows_file.items() if places[at][1] != current[at]}
    return Placing(places, moves)


def append(board: Board, matches: list[Match | None], column: str) -> Placing:
    """Where the board's order ignores a column, cards keep what they have, and new ones go last."""
    end = last(board, "position") or 0
    places: list[list[Place]] = []
    for match in matches:
        if match:
            places.append(list(getattr(match.snapshot, column)) if match.snapshot else [None, None])
        else:
            end += 1
            places.append([None, end if column == "position" else None])
    return Placing(places)


def last(board: Board, column: str) -> Place:
    return board.cards.aggregate(last=Max(column))["last"]


def _interleave(
    board: Board, column: str, wanted: list[Place], anchors: list[tuple[int, int]], follows_file: dict[str, int]
) -> tuple[dict[int, int], dict[str, Place]]:
    """Renumbers from the plan's first card on. Every other card stays behind the cards that it was behind."""
    olds = [old for old, _ in anchors]
    furthest = list(accumulate((want for _, want in anchors), max))
    beside = dict(anchors) if column == "wave" else {}

    def rank(old: int) -> tuple[float, int]:
        if old in beside:
            return beside[old], -1
        return inf if old > olds[-1] else furthest[bisect_right(olds, old) - 1], old

    later = board.cards.filter(**{f"{column}__gte": olds[0]}).values_list("id", column)
    others = {card_id: (old, rank(old)) for card_id, old in later if card_id not in follows_file}
    own = {want for want in wanted if want is not None}
    numbers: dict[tuple[float, int], int] = {}
    number = olds[0] - 1
    for step in sorted({(want, -1) for want in own} | {step for _, step in others.values()}):
        number = numbers[step] = max(number + 1, step[1] if step[0] == inf else 0)
    moves: dict[str, Place] = {
        card_id: numbers[step] for card_id, (old, step) in others.items() if numbers[step] != old
    }
    return {want: numbers[want, -1] for want in own}, moves
