"""Boards and grants."""

from copy import copy
from typing import Any

from django.db.models import Q
from django.dispatch import Signal

from agents.models import Agent
from boards import routing
from boards.lifecycle import bulk, dependencies, locking, rerouting, reviews, runs
from boards.lifecycle.deferred_checks import deferred_checks
from boards.models import Board, Grant, Run, Scope
from core.change import Change, apply_fields, long_change, long_change_if
from core.errors import Conflict

_DERIVED_FROM = {"order", "routing"}

#: Sent with `change` and `board`, for apps above this one to let go of it.
board_deleting = Signal()


def create_board(change: Change, slug: str, **values: Any) -> Board:
    if Board.objects.filter(owner_id=change.owner_id, slug=slug).exists():
        raise Conflict("exists", f"There is already a board '{slug}'.")
    board = Board(owner_id=change.owner_id, slug=slug, **values)
    board.name = board.name or slug
    board.routing = routing.clean(change.owner_id, board.routing)
    board.reviewers = reviews.clean_reviewers(change.owner_id, board.reviewers)
    board.clean_fields(exclude=["owner"])
    board.save()
    dependencies.board_made(board)
    change.record("board.created", {"name": board.name, "order": board.order}, board=slug)
    return board


def ensure_board(change: Change, slug: str) -> Board:
    return Board.objects.filter(owner_id=change.owner_id, slug=slug).first() or create_board(change, slug)


@long_change_if(lambda wanted: wanted.keys() & _DERIVED_FROM)
def edit_board(change: Change, board: Board, **wanted: Any) -> int:
    """Returns how many unfinished cards went to other agents."""
    if not (change.locks_owner or change.locked_boards or locking.are_many(board.cards.all())):
        change.lock()
    return _edit(change, board, wanted, is_locked=change.locks_owner)


def edit_locked_board(change: Change, board: Board, **wanted: Any) -> int:
    return _edit(change, board, wanted, is_locked=True)


def _edit(change: Change, board: Board, wanted: dict[str, Any], *, is_locked: bool) -> int:
    before = copy(board)
    if wanted.get("routing", board.routing) != board.routing:
        wanted["routing"] = routing.clean(change.owner_id, wanted["routing"], board.routing)
    if "reviewers" in wanted:
        wanted["reviewers"] = reviews.clean_reviewers(change.owner_id, wanted["reviewers"], board.reviewers)
    if not (changes := apply_fields(board, wanted)):
        return 0
    board.clean_fields(exclude=["owner"])
    moved = 0
    if changes.keys() & _DERIVED_FROM:
        moved = rerouting.derive_again(change, board, before, is_locked=is_locked)
    elif not is_locked:
        locking.lock_boards(change, [board.pk])
    board.save(update_fields=changes)
    change.record("board.edited", changes, board=board.slug)
    change.frees_work = True
    if "reviewers" in changes:
        reviews.reviewers_changed(change, board)
    deferred_checks(change, board).whole_board |= "order" in changes
    return moved


@long_change
def delete_board(change: Change, board: Board) -> None:
    locking.lock_for(change, board.cards.all())
    running = Run.objects.filter(board=board, ended_at=None).values("card")
    idle = bulk.delete(change, board.cards.exclude(id__in=running), with_board=True)
    Run.objects.filter(owner_id=change.owner_id, board=board).exclude(ended_at=None).update(board=None)
    # The rest reaches beyond the board, to agents and the bus.
    change.lock()
    board_deleting.send(Board, change=change, board=board)
    runs.end_where(change, Q(board=board), "The board was deleted.")
    rest = bulk.delete(change, board.cards.all(), with_board=True)
    change.record("board.deleted", {"cards": idle + rest}, board=board.slug)
    Run.objects.filter(owner_id=change.owner_id, board=board).update(board=None)
    dependencies.board_emptied(board)
    board.delete()


def grant(change: Change, agent: Agent, board: Board, scope: str = Scope.WORK) -> Grant:
    """Gives an agent a board, or changes the scope that it has there."""
    given = Grant.objects.filter(agent=agent, board=board).first() or Grant(agent=agent, board=board, scope="")
    if apply_fields(given, {"scope": scope}):
        given.save()
        change.record("grant.given", {"agent": agent.name, "scope": scope}, board=board.slug)
        change.frees_work = True
    return given


def revoke(change: Change, given: Grant) -> None:
    runs.end_where(change, Q(agent_id=given.agent_id, board_id=given.board_id), "The agent's grant was revoked.")
    change.record("grant.revoked", {"agent": given.agent.name}, board=given.board.slug)
    given.delete()
