"""Keeps the dependency rows, and each card's count of open blockers, in step with the `blocked-on:` labels."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from boards import fields
from boards.models import CLOSED, Board, Card, Dependency
from boards.models.card import CLOSED_SQL
from core import sql

#: A row of `Dependency`: card, board, ref, blocker and from_board.
Link = tuple[str, int, str, str | None, int | None]

#: Card ids, as one text with spaces between. The driver is slow to send a long list, and PostgreSQL to plan for one.
IDS = "ARRAY(SELECT string_to_table(%(ids)s, ' '))"

# The cards of a board that answer to `ref`; an id wins over a key that looks like one, so it comes first.
# Only the key's own index can serve the row comparison. With plain equality, a board that is newer than the statistics
# looks empty, and PostgreSQL would read all of it for each ref. Without the upper bound, a ref that names nothing would
# step over every later key that has been deleted, or is being imported.
NAMED_BY_REF = """
    (SELECT * FROM (SELECT * FROM boards_card WHERE starts_with(ref, 'tsk-') AND id = ref LIMIT 1) x
     WHERE board_id = %(board)s::bigint)
    UNION ALL
    (SELECT * FROM (SELECT * FROM boards_card
                    WHERE folded_key <> '' AND (folded_key, board_id) >= (ref, %(board)s::bigint) AND folded_key <= ref
                    ORDER BY folded_key, board_id LIMIT 1) x
     WHERE folded_key = ref AND board_id = %(board)s::bigint)
    LIMIT 1
"""
_KNOWN = f"SELECT ref, c.id, c.status FROM json_array_elements_text(%(refs)s::json) ref, LATERAL ({NAMED_BY_REF}) c"
_ADOPT = """
UPDATE boards_dependency SET blocker_id = %(by_key)s::jsonb ->> ref
WHERE board_id = %(board)s::bigint AND blocker_id IS NULL
  AND ref = ANY(ARRAY(SELECT jsonb_object_keys(%(by_key)s::jsonb)))
RETURNING card_id
"""
_DISOWN = f"""
UPDATE boards_dependency SET blocker_id = NULL
WHERE blocker_id = ANY({IDS}) AND (ref <> blocker_id OR %(by_id_too)s) RETURNING card_id
"""
_DEPENDENTS = "SELECT DISTINCT card_id FROM boards_dependency WHERE blocker_id = ANY(%(ids)s::text[])"
_OPEN_BLOCKERS = f"""(
    SELECT count(*) FROM boards_dependency d WHERE d.card_id = c.id
    AND (SELECT status FROM boards_card WHERE id = d.blocker_id) NOT IN {CLOSED_SQL})"""
_RECOUNT = f"""
UPDATE boards_card c SET open_blockers = {_OPEN_BLOCKERS}
WHERE id = ANY({IDS}) AND open_blockers <> {_OPEN_BLOCKERS}
"""
_RELEASE = """
WITH freed AS (SELECT card_id, count(*) FROM boards_dependency WHERE blocker_id = ANY(%(ids)s::text[]) GROUP BY card_id)
UPDATE boards_card c
SET open_blockers = open_blockers - ((SELECT jsonb_object_agg(card_id, count) FROM freed) ->> c.id)::int
WHERE id = ANY(ARRAY(SELECT card_id FROM freed))
"""
_LINKED = """
WITH RECURSIVE pairs AS (
    SELECT d.* FROM boards_board b,
        LATERAL (SELECT DISTINCT from_board, board_id FROM boards_dependency WHERE from_board = b.id) d
    WHERE b.waits_elsewhere AND b.owner_id = (SELECT owner_id FROM boards_board WHERE id = (%(boards)s::bigint[])[1])
), linked(id) AS (
    SELECT unnest(%(boards)s::bigint[])
    UNION SELECT CASE WHEN from_board = id THEN board_id ELSE from_board END
    FROM linked JOIN pairs ON id IN (from_board, board_id))
SELECT id FROM linked
"""
# While no board has a ref's slug, the whole ref is an unknown one on the card's own board.
_POINT_AT_BOARD = """
WITH moved AS (
    UPDATE boards_dependency SET from_board = board_id, board_id = %(board)s::bigint,
        ref = substr(ref, length(%(prefix)s) + 1)
    WHERE board_id = ANY(ARRAY(SELECT id FROM boards_board WHERE owner_id = %(owner)s::int)) AND from_board IS NULL
      AND blocker_id IS NULL AND starts_with(ref, %(prefix)s) RETURNING from_board)
UPDATE boards_board SET waits_elsewhere = true WHERE id = ANY(ARRAY(SELECT from_board FROM moved))
"""
_POINT_AWAY = """
UPDATE boards_dependency SET board_id = from_board, from_board = NULL, ref = %(prefix)s || ref
WHERE board_id = %(board)s::bigint AND from_board IS NOT NULL
"""


class Target(NamedTuple):
    """What a ref names."""

    board_id: int
    ref: str
    card_id: str | None
    status: str


def resolve(board: Board, cards: Sequence[Card]) -> list[Link]:
    """The rows for these cards' labels. Sets `open_blockers`, so that new cards are written once."""
    if not (refs := {ref for card in cards for ref in fields.refs_of(card)}):
        return []
    targets = find_targets(board, refs, {card.folded_key: (card.id, card.status) for card in cards})
    if any(target.board_id != board.pk for target in targets.values()):
        note_waiting_elsewhere(board)
    return [link for card in cards for link in links_of(card, targets)]


def find_targets(board: Board, refs: set[str], unsaved: dict[str, tuple[str, str]]) -> dict[str, Target]:
    """`unsaved` has the id and status, by key, of the cards that are about to be stored on the board."""
    own = unsaved | _look_up(board.pk, refs - unsaved.keys())
    # A key may have a '#' itself, so the card's own board is asked first.
    places = _places(board.owner_id, [ref for ref in refs if "#" in ref and ref not in own])
    keys = defaultdict(set)
    for board_id, key in places.values():
        keys[board_id].add(key)
    known = {board_id: _look_up(board_id, some) for board_id, some in keys.items()}
    known[board.pk] = known.get(board.pk, {}) | own
    targets = {}
    for ref in refs:
        board_id, key = places.get(ref) or (board.pk, ref)
        targets[ref] = Target(board_id, key, *known[board_id].get(key, (None, "done")))
    return targets


def links_of(card: Card, targets: dict[str, Target]) -> list[Link]:
    """As `resolve`, without the database."""
    links, card.open_blockers = [], 0
    for ref in fields.refs_of(card):
        board_id, key, blocker_id, status = targets[ref]
        card.open_blockers += status not in CLOSED
        links.append((card.id, board_id, key, blocker_id, None if board_id == card.board_id else card.board_id))
    return links


def note_waiting_elsewhere(board: Board) -> None:
    board.waits_elsewhere = True
    Board.objects.filter(id=board.pk, waits_elsewhere=False).update(waits_elsewhere=True)


def _look_up(board_id: int, refs: Collection[str]) -> dict[str, tuple[str, str]]:
    found = sql.rows(_KNOWN, board=board_id, refs=sql.as_json([*refs])) if refs else ()
    return {row.ref: (row.id, row.status) for row in found}


def _places(owner_id: int, refs: list[str]) -> dict[str, tuple[int, str]]:
    """The board and the key that each `BOARD#KEY` names, if the owner has that board."""
    if not refs:
        return {}
    boards = Board.objects.filter(owner_id=owner_id).order_by("-id").values_list("slug", "id")
    ids = {slug.lower(): board_id for slug, board_id in boards}
    parts = ((ref, *ref.split("#", 1)) for ref in refs)
    return {ref: (ids[slug], key) for ref, slug, key in parts if slug in ids and key}


def boards_named(owner_id: int, refs: Iterable[str]) -> set[int]:
    """The boards that those of the form `BOARD#KEY` name."""
    return {board_id for board_id, _ in _places(owner_id, [ref.lower() for ref in refs if "#" in ref]).values()}


def cards_named(board_ids: Collection[int], refs: Collection[str]) -> dict[tuple[int, str], str]:
    """The id of the card that each ref names on each of these boards, where there is one."""
    return {(board, ref): card_id for board in board_ids for ref, (card_id, _) in _look_up(board, refs).items()}


def linked_boards(board_ids: Collection[int]) -> set[int]:
    """These boards, and all that are joined to them by cards waiting for each other, however indirectly."""
    return {row.id for row in sql.rows(_LINKED, boards=list(board_ids))}


def boards_naming(board: Board) -> set[int]:
    """The boards whose refs `board_made` would change."""
    naming = Dependency.objects.filter(board__owner=board.owner_id, blocker=None, from_board=None)
    return set(naming.filter(ref__startswith=f"{board.slug.lower()}#").values_list("board", flat=True).distinct())


def board_made(board: Board) -> None:
    """Refs that named this board before it existed now wait for its keys."""
    sql.execute(_POINT_AT_BOARD, board=board.pk, owner=board.owner_id, prefix=f"{board.slug.lower()}#")


def board_emptied(board: Board) -> None:
    """Before a board goes, other boards' refs to it become unknown ones of their own."""
    sql.execute(_POINT_AWAY, board=board.pk, prefix=f"{board.slug.lower()}#")


def store(links: Sequence[Link]) -> None:
    if links:
        sql.insert("boards_dependency", ("card_id", "board_id", "ref", "blocker_id", "from_board"), links)


def forget(card_ids: Collection[str]) -> None:
    """Drops what these cards wait for."""
    if card_ids:
        sql.execute(f"DELETE FROM boards_dependency WHERE card_id = ANY({IDS})", ids=" ".join(card_ids))


def adopt(board: Board, cards: Sequence[Card]) -> set[str]:
    """Points unknown refs at the cards that now have those keys. Returns the cards that wait for them."""
    return _adopt(board, {card.folded_key: card.id for card in cards if card.folded_key})


def adopt_all(board: Board) -> set[str]:
    """As `adopt`, for cards that were stored without it."""
    return _adopt(board, {ref: card_id for ref, (card_id, _) in _look_up(board.pk, unknown_refs(board)).items()})


def unknown_refs(board: Board) -> set[str]:
    return set(Dependency.objects.filter(board=board, blocker=None).values_list("ref", flat=True))


def _adopt(board: Board, by_key: dict[str, str]) -> set[str]:
    return {row.card_id for row in sql.rows(_ADOPT, board=board.pk, by_key=sql.as_json(by_key))} if by_key else set()


def disown(card_ids: Collection[str], *, by_id_too: bool) -> set[str]:
    """Makes refs to these cards' keys unknown again. Returns the cards that waited for them."""
    found = sql.rows(_DISOWN, ids=" ".join(card_ids), by_id_too=by_id_too) if card_ids else ()
    return {row.card_id for row in found}


def dependents(card_ids: Collection[str]) -> set[str]:
    return {row.card_id for row in sql.rows(_DEPENDENTS, ids=list(card_ids))} if card_ids else set()


def recount(card_ids: Collection[str]) -> None:
    if card_ids:
        sql.execute(_RECOUNT, ids=" ".join(card_ids))


def release(closed_ids: Collection[str]) -> None:
    """Counts down for cards that have just closed, which unlike a recount does not grow with a card's blockers."""
    if closed_ids:
        sql.execute(_RELEASE, ids=list(closed_ids))
