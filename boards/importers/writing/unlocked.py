"""Lets an import work while its owner's agents do.

No one sees an import's rows before it commits. So it may lock its board late, provided that the board is then still as
the import found it. It must do so before it changes a card that others can see. A board that does not exist yet cannot
be locked, so for a new one it locks the owner.
"""

import secrets
from typing import Any

from boards.lifecycle import bulk, dependencies
from boards.lifecycle.boards import edit_board
from boards.models import Board
from core import sql
from core.change import Change

# All that comparing and placing rest on. The import's own cards are no older than its change.
_STATE = """
SELECT (SELECT ROW(id, "order", routing)::text FROM boards_board
        WHERE owner_id = %(owner)s::int AND slug = %(slug)s::text) AS board,
       (SELECT array_agg(ROW(id, name) ORDER BY id)::text FROM agents_agent WHERE owner_id = %(owner)s::int) AS agents,
       count(*) - %(created)s::int AS cards,
       sum(hashtextextended(ROW(id, folded_key, position, wave)::text, 0))
           FILTER (WHERE created_at < %(now)s::timestamptz) AS places,
       (SELECT count(*) FROM boards_dependency d WHERE board_id = %(board)s::bigint AND blocker_id IS NULL
        AND (from_board IS NOT NULL
             OR (SELECT created_at FROM boards_card WHERE id = d.card_id) < %(now)s::timestamptz))
       + (SELECT count(*) FROM boards_dependency WHERE blocker_id IS NULL AND starts_with(ref, lower(%(slug)s) || '#')
          AND board_id IN (SELECT id FROM boards_board WHERE owner_id = %(owner)s::int)) AS unknown_refs
FROM boards_card WHERE board_id = %(board)s::bigint
"""


class BoardChanged(Exception):
    """Somebody changed the board while the import worked without the lock. It has to start again, with it."""


class LateLock:
    def __init__(self, change: Change, slug: str, *, at_once: bool) -> None:
        self._change, self._slug, self.is_held = change, slug, at_once
        named = Board.objects.filter(owner_id=change.owner_id, slug=slug)
        if at_once:
            self._lock(named.first())
        found = named.first()
        self.is_new = found is None
        self.board = found or self._make_board()
        self._state = self._read_state()
        self.was_empty = not self._state.cards
        # The board was read before its state was.
        if found and not Board.objects.filter(pk=found.pk, order=found.order, routing=found.routing).exists():
            raise BoardChanged

    @property
    def has_unknown_refs(self) -> bool:
        """A new card may be what they name, and would then change the cards that wait for it."""
        return bool(self._state.unknown_refs)

    def set_order(self, order: str) -> None:
        if order != self.board.order:
            if not self.was_empty:
                self.take()
            edit_board(self._change, self.board, order=order)
            self._state = self._state._replace(board=self._read_state().board)

    def take(self, created: int = 0) -> None:
        """`created` is the number of cards that the import has added so far."""
        if self.is_held:
            return
        self._lock(None if self.is_new else self.board)
        self.is_held = True
        if self._read_state(created) != self._state:
            raise BoardChanged
        if self.is_new:
            Board.objects.filter(pk=self.board.pk).update(slug=self._slug)
            dependencies.board_made(self.board)

    def _lock(self, board: Board | None) -> None:
        if board:
            bulk.lock(self._change, [board.pk])
        else:
            self._change.lock()

    def _make_board(self) -> Board:
        """Its row gets the name last. Until then, someone who made a board of that name would wait for the import."""
        board = Board(owner_id=self._change.owner_id, slug=self._slug, name=self._slug)
        board.clean_fields(exclude=["owner"])
        board.slug = self._slug if self.is_held else secrets.token_hex(16)
        board.save()
        board.slug = self._slug
        if self.is_held:
            dependencies.board_made(board)
        self._change.record("board.created", {"name": board.name, "order": board.order}, board=board.slug)
        return board

    def _read_state(self, created: int = 0) -> Any:
        # Nobody else can have touched the cards of a new board.
        board, created = (0, 0) if self.is_new else (self.board.pk, created)
        change = self._change
        return sql.row(_STATE, owner=change.owner_id, slug=self._slug, board=board, now=change.now, created=created)
