"""Boards and grants."""

from collections import Counter
from copy import copy
from typing import Any

from django.db.models import Q
from django.dispatch import Signal

from agents.models import Agent
from boards import ordering, routing
from boards.lifecycle import bulk, cards, dependencies, locking, reviews, rows, runs
from boards.lifecycle.deferred_checks import deferred_checks
from boards.models import CLOSED, Board, Grant, Kind, Run, Scope
from core.batches import batched
from core.change import Change, apply_fields, long_change, long_change_if
from core.errors import Conflict

_DERIVED_FROM = {"order", "routing"}
_DERIVING = ("id", "status", "title", "folded_labels", "position", "wave", "route", "stage")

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
    locking.lock_for(change, board.cards.all())
    return edit_locked_board(change, board, **wanted)


def edit_locked_board(change: Change, board: Board, **wanted: Any) -> int:
    before = copy(board)
    if wanted.get("routing", board.routing) != board.routing:
        wanted["routing"] = routing.clean(change.owner_id, wanted["routing"], board.routing)
    if "reviewers" in wanted:
        wanted["reviewers"] = reviews.clean_reviewers(change.owner_id, wanted["reviewers"], board.reviewers)
    if not (changes := apply_fields(board, wanted)):
        return 0
    board.clean_fields(exclude=["owner"])
    board.save(update_fields=changes)
    change.record("board.edited", changes, board=board.slug)
    change.frees_work = True
    if "reviewers" in changes:
        reviews.reviewers_changed(change, board)
    deferred_checks(change, board).whole_board |= "order" in changes
    return _derive_again(change, board, before) if changes.keys() & _DERIVED_FROM else 0


def _derive_again(change: Change, board: Board, before: Board) -> int:
    # Each card's id, route and stage, and then its new rule and stage.
    places: list[tuple[str, int, int, int, int]] = []
    total = board.cards.count()
    unfinished: Counter[tuple[int, int]] = Counter()
    light = board.cards.filter(kind=Kind.WORK).values_list(*_DERIVING, named=True)
    for batch in batched(light.iterator(cards.BATCH), cards.BATCH):
        change.progress("Routing", len(places), total)
        for card in batch:
            rule = routing.rule_for(board.routing, card.title, card.folded_labels)
            places.append((card.id, card.route, card.stage, rule, ordering.stage_of(card, board)))
            unfinished[card.route, rule] += card.status not in CLOSED
    if board.routing != before.routing:
        board.common_rule = _common_rule(board, Counter((route, rule) for _, route, _, rule, _ in places))
        board.save(update_fields=["common_rule"])
    routes = [routing.swapped(rule, board.common_rule) for rule in range(len(board.routing) + 1)]
    moved = [(one, routes[rule], stage) for one, *old, rule, stage in places if old != [routes[rule], stage]]
    for number, batch in enumerate(batched(moved, cards.BATCH)):
        change.progress("Moving", number * cards.BATCH, len(moved))
        rows.place(batch)
    return sum(
        count
        for (route, rule), count in unfinished.items()
        if set(routing.agents_of(before, route) or ()) != set(routing.agents_of(board, routes[rule]) or ())
    )


def _common_rule(board: Board, counts: Counter[tuple[int, int]]) -> int:
    """The one with which most cards keep their route. `counts` are of cards, by that route and their new rule."""
    rules = range(len(board.routing) + 1)
    return max(rules, key=lambda common: sum(counts[routing.swapped(rule, common), rule] for rule in rules))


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
