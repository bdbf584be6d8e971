"""What a person decides: which projects are linked, their tokens and their repos."""

import secrets
from functools import partial

from django.db import transaction
from django.db.models import Q

from agents.tokens import digest
from boards.models import Board
from bus import identity, keys
from bus.lifecycle import questions
from bus.models import OPEN, Link, Project, Question, Repo
from bus.repos import entries
from core import limits
from core.change import Change, apply_fields
from core.errors import Conflict, Invalid, NotFound


def link(change: Change, one: Board, other: Board, daily_limit: int = limits.QUESTIONS_PER_DAY) -> Link:
    for board in (one, other):
        if board.owner_id != change.owner_id:
            raise NotFound(f"board '{board.slug}'")
    if one.pk == other.pk:
        raise Invalid("A link joins two different boards.")
    first, second = sorted((one, other), key=lambda board: board.pk)
    if Link.objects.filter(first=first, second=second).exists():
        raise Conflict("exists", f"'{one.slug}' and '{other.slug}' are linked already.")
    made = Link(owner_id=change.owner_id, first=first, second=second, daily_limit=daily_limit)
    made.clean_fields(exclude=["owner", "first", "second"])
    made.window_ends_at = change.now
    made.save()
    change.record("link.created", {"boards": made.boards, "daily_limit": daily_limit}, board=first.slug)
    return made


def set_daily_limit(change: Change, given: Link, daily_limit: int) -> None:
    if changes := apply_fields(given, {"daily_limit": daily_limit}):
        given.clean_fields(exclude=["owner", "first", "second"])
        given.save(update_fields=changes)
        change.record("link.edited", {"boards": given.boards, **changes}, board=given.first.slug)


def unlink(change: Change, given: Link) -> None:
    between = Q(asker=given.first_id, target=given.second_id) | Q(asker=given.second_id, target=given.first_id)
    questions.close_where(change, between, "The projects were unlinked.")
    change.record("link.deleted", {"boards": given.boards}, board=given.first.slug)
    given.delete()


def mint_token(change: Change, board: Board) -> str:
    """A new token; `identity.url_of` gives its address. The old one dies, and known repos are rewritten on commit."""
    salt = secrets.token_hex(32)
    token = identity.token_from(salt)
    values = {"salt": salt, "digest": digest(token), "minted_at": change.now, "last_seen": None}
    _, is_first = Project.objects.update_or_create(board=board, defaults=values)
    change.record("project.token_minted" if is_first else "project.token_rotated", board=board.slug)
    waiting = Question.objects.filter(OPEN, asker=board, awaited_until__gt=change.now)
    change.wake_keys.update(map(keys.question, waiting.values_list("id", flat=True)), [keys.project(board.pk)])
    transaction.on_commit(partial(entries.refresh, board))
    return token


def add_repo(change: Change, board: Board, path: str) -> None:
    """A repo has one entry, so this takes it from any board that had it."""
    if not Repo.objects.filter(board=board, path=path).exists():
        Repo.objects.update_or_create(path=path, defaults={"board": board})
        change.record("repo.linked", {"path": path}, board=board.slug)


def remove_repo(change: Change, repo: Repo) -> None:
    change.record("repo.unlinked", {"path": repo.path}, board=repo.board.slug)
    repo.delete()


def leave(change: Change, board: Board) -> None:
    """Takes a board that is being deleted off the bus."""
    questions.close_where(change, Q(asker=board) | Q(target=board), f"The project '{board.slug}' was deleted.")
    for given in Link.objects.filter(Q(first=board) | Q(second=board)).select_related("first", "second"):
        unlink(change, given)
    change.wake_keys.add(keys.project(board.pk))
