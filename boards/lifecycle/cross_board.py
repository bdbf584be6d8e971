"""Refuses a cycle that runs through several boards, by their cards' labels or by the boards' orders."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from boards.models import UNGATED, Board, Card
from boards.models.card import CLOSED_SQL
from core import sql
from core.errors import Conflict

_BOARDS_WAITED_FOR = """
WITH RECURSIVE reached(id) AS (
    SELECT board_id FROM boards_dependency WHERE from_board = %(board)s::bigint
    UNION SELECT d.board_id FROM reached,
        LATERAL (SELECT DISTINCT board_id FROM boards_dependency WHERE from_board = reached.id) d)
SELECT DISTINCT id FROM reached
"""
_EDGES = f"""
SELECT c.id, c.board_id, c.stage, p.id AS blocker, p.board_id AS blocker_board, p.stage AS blocker_stage
FROM boards_card c,
     LATERAL (SELECT blocker_id FROM boards_dependency WHERE card_id = c.id OFFSET 0) d,
     LATERAL (SELECT id, board_id, stage, status FROM boards_card WHERE id = d.blocker_id LIMIT 1) p
WHERE c.board_id = ANY(%(boards)s::bigint[]) AND c.status NOT IN {CLOSED_SQL} AND p.status NOT IN {CLOSED_SQL}
"""
#: A card's id, or (board, stage) for the moment at which that stage opens.
Node = str | tuple[int, int]


def check(board: Board) -> None:
    reached = [row.id for row in sql.rows(_BOARDS_WAITED_FOR, board=board.pk)]
    # Cards can wait in a circle only if their boards do.
    if board.pk not in reached:
        return
    waits: defaultdict[Node, list[Node]] = defaultdict(list)
    stages: defaultdict[tuple[int, int], set[str]] = defaultdict(set)
    for edge in sql.rows(_EDGES, boards=reached):
        waits[edge.id].append(edge.blocker)
        stages[edge.board_id, edge.stage].add(edge.id)
        stages[edge.blocker_board, edge.blocker_stage].add(edge.blocker)
    for earlier, later in pairwise(sorted(place for place in stages if place[1] != UNGATED)):
        if earlier[0] == later[0]:
            waits[later] += stages[earlier]
            for card in stages[later]:
                waits[card].append(later)
    try:
        TopologicalSorter(waits).prepare()
    except CycleError as error:
        raise _refusal(error.args[1][:0:-1]) from None


def cycle_refusal(cycle: list[str], note: str = "") -> Conflict:
    shown = cycle if len(cycle) <= 20 else [*cycle[:10], "…", *cycle[-5:]]
    return Conflict("cycle", f"That would make a cycle{note}: {' → '.join(shown)}.", cycle=cycle[:100])


def _refusal(nodes: list[Node]) -> Conflict:
    ids = [node for node in nodes if isinstance(node, str)]
    cards = Card.objects.filter(id__in=ids).values_list("id", "board__slug", "key")
    names = {card_id: f"{slug}#{key or card_id}" for card_id, slug, key in cards}
    note = ", given the boards' order" if len(ids) < len(nodes) else ""
    return cycle_refusal([names[card_id] for card_id in (*ids, ids[0])], note)
