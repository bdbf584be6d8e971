"""Keeps the dependency rows, and each card's count of open blockers, in step with the `blocked-on:` labels."""

from collections.abc import Collection, Sequence

from boards import fields
from boards.models import CLOSED, Board, Card
from boards.models.card import CLOSED_SQL
from core import sql

Link = tuple[str, int, str, str | None]

# The cards of a board that answer to `ref`; an id wins over a key that looks like one, so it comes first.
# Only the key's own index can serve the row comparison. With plain equality, a board that is newer than the statistics
# looks empty, and PostgreSQL would read all of it for each ref.
NAMED_BY_REF = """
    (SELECT * FROM (SELECT * FROM boards_card WHERE starts_with(ref, 'tsk-') AND id = ref LIMIT 1) x
     WHERE board_id = %(board)s::bigint)
    UNION ALL
    (SELECT * FROM (SELECT * FROM boards_card
                    WHERE folded_key <> '' AND (folded_key, board_id) >= (ref, %(board)s::bigint)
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
_DISOWN = """
UPDATE boards_dependency SET blocker_id = NULL
WHERE blocker_id = ANY(%(ids)s::text[]) AND (ref <> blocker_id OR %(by_id_too)s) RETURNING card_id
"""
_DEPENDENTS = "SELECT DISTINCT card_id FROM boards_dependency WHERE blocker_id = ANY(%(ids)s::text[])"
_OPEN_BLOCKERS = f"""(
    SELECT count(*) FROM boards_dependency d WHERE d.card_id = c.id
    AND (SELECT status FROM boards_card WHERE id = d.blocker_id) NOT IN {CLOSED_SQL})"""
_RECOUNT = f"""
UPDATE boards_card c SET open_blockers = {_OPEN_BLOCKERS}
WHERE id = ANY(%(ids)s::text[]) AND open_blockers <> {_OPEN_BLOCKERS}
"""
_RELEASE = """
WITH freed AS (SELECT card_id, count(*) FROM boards_dependency WHERE blocker_id = ANY(%(ids)s::text[]) GROUP BY card_id)
UPDATE boards_card c
SET open_blockers = open_blockers - ((SELECT jsonb_object_agg(card_id, count) FROM freed) ->> c.id)::int
WHERE id = ANY(ARRAY(SELECT card_id FROM freed))
"""


def resolve(board: Board, cards: Sequence[Card]) -> list[Link]:
    """The rows for these cards' labels. Sets `open_blockers`, so that new cards are written once."""
    waiting = [(card, refs) for card in cards if (refs := fields.refs_of(card))]
    if not waiting:
        return []
    known = {card.folded_key: (card.id, card.status) for card in cards}
    if outside := {ref for _, refs in waiting for ref in refs if ref not in known}:
        known |= {
            row.ref: (row.id, row.status) for row in sql.rows(_KNOWN, board=board.pk, refs=sql.as_json([*outside]))
        }
    links: list[Link] = []
    for card, refs in waiting:
        card.open_blockers = 0
        for ref in refs:
            blocker_id, status = known.get(ref, (None, "done"))
            card.open_blockers += status not in CLOSED
            links.append((card.id, board.pk, ref, blocker_id))
    return links


def store(links: Sequence[Link]) -> None:
    if links:
        sql.insert("boards_dependency", ("card_id", "board_id", "ref", "blocker_id"), links)


def forget(card_ids: Collection[str]) -> None:
    """Drops what these cards wait for."""
    if card_ids:
        sql.execute("DELETE FROM boards_dependency WHERE card_id = ANY(%(ids)s::text[])", ids=list(card_ids))


def adopt(board: Board, cards: Sequence[Card]) -> set[str]:
    """Points unknown refs at the cards that now have those keys. Returns the cards that wait for them."""
    by_key = {card.folded_key: card.id for card in cards if card.folded_key}
    return {row.card_id for row in sql.rows(_ADOPT, board=board.pk, by_key=sql.as_json(by_key))} if by_key else set()


def disown(card_ids: Collection[str], *, by_id_too: bool) -> set[str]:
    """Makes refs to these cards' keys unknown again. Returns the cards that waited for them."""
    return {row.card_id for row in sql.rows(_DISOWN, ids=list(card_ids), by_id_too=by_id_too)} if card_ids else set()


def dependents(card_ids: Collection[str]) -> set[str]:
    return {row.card_id for row in sql.rows(_DEPENDENTS, ids=list(card_ids))} if card_ids else set()


def recount(card_ids: Collection[str]) -> None:
    if card_ids:
        sql.execute(_RECOUNT, ids=list(card_ids))


def release(closed_ids: Collection[str]) -> None:
    """Counts down for cards that have just closed, which unlike a recount does not grow with a card's blockers."""
    if closed_ids:
        sql.execute(_RELEASE, ids=list(closed_ids))
