"""Remembers the imported cards that were deleted, so that they stay deleted."""

from collections.abc import Sequence

from core import sql

_REMEMBER = """
INSERT INTO importers_deletedtask (board_id, key, source)
SELECT board_id, key, source FROM boards_card WHERE id = ANY(%(ids)s::text[]) AND source IS NOT NULL
"""


def remember(card_ids: Sequence[str]) -> None:
    """Call this before the cards' rows go."""
    sql.execute(_REMEMBER, ids=list(card_ids))
