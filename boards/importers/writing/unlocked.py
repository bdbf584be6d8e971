"""Lets an import work while agents do, also on its own board.

No one sees an import's rows before it commits. So it locks its board only to change the cards that are in use, and to
catch up with what others did meanwhile, which the audit log tells. A dry run takes a copy of the board instead.
"""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial

from django.db import IntegrityError
from django.db.models import BooleanField, ExpressionWrapper, Q

from boards import terms
from boards.importers.records import Plan
from boards.importers.writing.private_copy import switch_to_copy
from boards.lifecycle import bulk, cross_board, dependencies, idle_cards, locking
from boards.lifecycle.boards import edit_locked_board
from boards.lifecycle.deferred_checks import deferred_checks
from boards.lifecycle.locking import BoardChanged
from boards.models import Board, Card, Dependency, Order
from core.change import Change
from core.errors import Conflict

# Comparing and placing rest on these fields. The entry of a deleted card has its key too.
_RELIED_ON = ["key", "position", "wave"]


class LateLock:
    """Only long changes delete a board or an agent, or change a board's order or routing, and none runs beside this."""

    def __init__(self, change: Change, slug: str, plan: Plan, *, dry_run: bool, at_once: bool) -> None:
        self._change, self.dry_run, self._is_held = change, dry_run, False
        self._is_large = len(plan.records) > locking.FEW
        self._refs = {terms.ref_of(one) or "" for record in plan.records for one in record.labels if "#" in one}
        #: The cards whose status the import relies on, and those that others have added.
        self.rests_on, self.added = set[str](), set[str]()
        self._meanwhile, self._idle = locking.entries_from_now(change.owner_id), set[str]()
        self._named = dependencies.boards_named(change.owner_id, self._refs)
        found = Board.objects.filter(owner_id=change.owner_id, slug=slug).first()
        self.is_new = found is None
        self.board = found or self._make_board(slug)
        self._stored_order = self.board.order
        change.when_locked(self._publish)
        if at_once:
            self._hold()

    @property
    def changes_order(self) -> bool:
        return self.board.order != self._stored_order

    def set_order(self, order: str) -> None:
        """New cards follow it at once, and the board's others once it is locked."""
        self.board.order = order
        if self.is_new:
            self._store_order()
            self._change.settle()

    @contextmanager
    def racing(self) -> Iterator[None]:
        """For storing new cards, whose keys others may have taken, and whose blockers they may have deleted."""
        try:
            yield
        except (Conflict, IntegrityError) as error:
            if self._is_held:
                raise
            raise BoardChanged from error

    def take_idle(self, card_ids: Collection[str]) -> set[str]:
        """Locks the rows of those cards that may be changed before `take`, and returns their ids."""
        # Linking boards writes to their own rows, which results write to as well.
        if self._is_held or len(card_ids) <= locking.FEW or (self._named and not self.board.waits_elsewhere):
            return set()
        idle = self.board.cards.filter(bulk.among(card_ids), idle_cards.on(self._change, [self.board.pk]))
        locked = set(idle.select_for_update(no_key=True).values_list("id", flat=True))
        self._catch_up()
        self._idle = locked
        return locked

    def take(self) -> None:
        """Call this before changing any other card that others can see. It is harmless to repeat."""
        if not self._is_held:
            self._hold()
            self._catch_up()

    def _catch_up(self) -> None:
        slugs = {self.board.slug, *Board.objects.filter(id__in=self._named).values_list("slug", flat=True)}
        touched, edited = set[str](), set[str]()
        relied_on = ExpressionWrapper(Q(changes__has_any_keys=_RELIED_ON), BooleanField())
        entries = self._meanwhile.filter(board__in=slugs).values_list("action", "card", relied_on)
        # Since the idle cards were locked, only the import has changed them.
        for action, card_id, moves in (entry for entry in entries if entry[1] not in self._idle):
            if action == "card.created":
                self.added.add(card_id)
            elif moves or card_id in self.rests_on:
                raise BoardChanged
            else:
                (edited if action in ("card.edited", "card.rerun") else touched).add(card_id)
        after = deferred_checks(self._change, self.board)
        after.opened_or_closed |= touched | edited
        after.suspects |= edited if self.board.order != Order.PRIORITY else set()

    def link(self) -> None:
        """Does to the rest of the board what storing the new cards left undone."""
        self._store_order()
        self._adopt()
        if Dependency.objects.filter(from_board=self.board.pk).exists():
            dependencies.note_waiting_elsewhere(self.board)
            self._change.before_commit("cycles across boards", partial(cross_board.check, self.board))

    def _hold(self) -> None:
        self._is_held = True
        board_ids = {self.board.pk, *self._named, *dependencies.boards_naming(self.board)}
        if self.dry_run:
            switch_to_copy(self._change.owner_id, dependencies.linked_boards(board_ids))
        elif self._is_large or locking.are_many(Card.objects.filter(board__in=board_ids)):
            locking.lock_boards(self._change, board_ids)
        else:
            self._change.lock()

    def _publish(self) -> None:
        """Until the owner is locked, anybody may make a board that the import names, or a ref that names its board."""
        owner_id, board = self._change.owner_id, self.board
        if dependencies.boards_named(owner_id, self._refs) != self._named:
            raise BoardChanged
        if self.is_new:
            if Board.objects.filter(owner_id=owner_id, slug=board.slug).exists():
                raise BoardChanged
            board.save(update_fields=["slug"])
            if dependencies.boards_naming(board):
                self.link()

    def _adopt(self) -> None:
        if self.is_new:
            dependencies.board_made(self.board)
        adopters = dependencies.adopt_all(self.board)
        after = deferred_checks(self._change, self.board)
        after.recount |= adopters
        after.suspects |= adopters

    def _store_order(self) -> None:
        if self.changes_order:
            wanted, self.board.order = self.board.order, self._stored_order
            edit_locked_board(self._change, self.board, order=wanted)
            self._stored_order = wanted

    def _make_board(self, slug: str) -> Board:
        """Its row gets the name last. Until then, someone who made a board of that name would wait for the import."""
        board = Board(owner_id=self._change.owner_id, slug=slug, name=slug)
        board.clean_fields(exclude=["owner"])
        board.slug = secrets.token_hex(16)
        board.save()
        board.slug = slug
        self._change.record("board.created", {"name": board.name, "order": board.order}, board=board.slug)
        return board
