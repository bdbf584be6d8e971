"""Bulk actions, alike for REST and the console. A large one is a job, which locks only the boards that it changes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import IO, Any

from django.db import IntegrityError
from django.db.models import QuerySet

from agents.members import workspaces
from agents.models import Agent
from agents.tokens import Caller
from boards import access, fields, terms
from boards.lifecycle import boards, bulk, cards, dependencies, locking, operator_actions
from boards.models import Card, Kind
from core.change import Change, Progress, change
from core.errors import Conflict
from core.jobs import jobs
from core.jobs.models import Job
from dispatch_queue import filters

#: An action's arguments, as JSON. One on cards names them by `cards` and `filter`, or by `ids` that may be gone.
Arguments = dict[str, Any]


def start_if_large(caller: Caller, kind: str, arguments: Arguments) -> Job | None:
    if jobs.can_hand_over() and locking.are_many(_chosen(caller, arguments)):
        return jobs.start(kind, caller.owner_id, caller.actor, arguments)
    return None


def run_job(job: Job, _: IO[bytes], progress: Progress) -> Any:
    with workspaces.acting_for(job) as caller:
        return perform(caller, job.kind, job.arguments, progress)


def perform(caller: Caller, kind: str, arguments: Arguments, progress: Progress = lambda *_: None) -> Any:
    """Does all of the action or none of it, and returns what its route answers."""
    if kind in ("rebalance", "delete_board"):
        with _long_change(caller, progress) as current:
            board = access.find_board(caller, arguments["board"])
            if kind == "delete_board":
                boards.delete_board(current, board)
                return None
            if arguments.get("earlier", board.routing) != board.routing:
                raise Conflict("stale", "The routing was changed meanwhile. Nothing was saved; try again.")
            return {"changed": boards.edit_board(current, board, routing=arguments["routing"])}
    chosen = partial(_chosen, caller, arguments)
    if len(few := list(chosen().values_list("id", flat=True)[: locking.FEW + 1])) <= locking.FEW:
        with change(caller.owner_id, caller.actor) as current:
            workspaces.confirm(caller)
            return _on_cards(current, kind, arguments, chosen().filter(id__in=few))
    try:
        return _on_many_cards(caller, kind, arguments, progress, lock_at_once=False)
    except (locking.BoardChanged, IntegrityError):  # The second means that a new blocker was deleted meanwhile.
        return _on_many_cards(caller, kind, arguments, progress, lock_at_once=True)


def _on_many_cards(
    caller: Caller, kind: str, arguments: Arguments, progress: Progress, *, lock_at_once: bool
) -> dict[str, int]:
    with _long_change(caller, progress) as current:
        refs = {ref.lower() for ref in map(terms.ref_of, _new_labels(arguments)) if ref}
        # This spares reading every card to learn its board.
        slug = arguments.get("filter", {}).get("board")
        board_ids = {access.find_board(caller, slug).pk} if slug else locking.boards_of(_chosen(caller, arguments))
        # Linking boards writes to their own rows, which results write to as well.
        if lock_at_once or any("#" in ref for ref in refs):
            locking.lock_boards(current, board_ids, refs)
            return _on_cards(current, kind, arguments, _chosen(caller, arguments).filter(board__in=board_ids))
        meanwhile, named = locking.entries_from_now(caller.owner_id), dependencies.cards_named(board_ids, refs)

        def take() -> None:
            locking.lock_boards(current, board_ids)
            if dependencies.cards_named(board_ids, refs) != named:
                raise locking.BoardChanged
            # Whoever closed a new blocker could not see what was to wait for it.
            touched = meanwhile.filter(card__in=named.values()).values_list("card", flat=True)
            dependencies.recount(dependencies.dependents(set(touched)))

        chosen = _chosen(caller, arguments).filter(board__in=board_ids)
        return _on_cards(current, kind, arguments, chosen, bulk.LateLock(board_ids, take))


@contextmanager
def _long_change(caller: Caller, progress: Progress) -> Iterator[Change]:
    with change(caller.owner_id, caller.actor, long=True) as current:
        current.progress = progress
        current.when_locked(partial(workspaces.confirm, caller))
        yield current
        progress("Checking", 0, None)


def _chosen(caller: Caller, arguments: Arguments) -> QuerySet[Card]:
    if "board" in arguments:
        return filters.matching(caller, board=arguments["board"])
    if "ids" in arguments:
        return filters.matching(caller).filter(bulk.among(arguments["ids"]))
    return filters.chosen(caller, arguments.get("cards", ()), **arguments.get("filter", {}))


def _on_cards(
    current: Change, kind: str, arguments: Arguments, chosen: QuerySet[Card], lock: bulk.LateLock | None = None
) -> dict[str, int]:
    if kind == "rerun" and not (arguments.get("cards") or "ids" in arguments):
        # Their questions are over, so an agent would be paid to answer nobody.
        chosen = chosen.exclude(kind=Kind.ANSWER)
    if kind == "delete":
        return {"changed": bulk.delete(current, chosen, lock)}
    verbs: dict[str, bulk.Verb] = {
        "hold": partial(operator_actions.hold, reason=arguments.get("reason", "")),
        "resume": operator_actions.resume,
        "rerun": operator_actions.rerun,
        "edit": partial(_edit, arguments=arguments),
    }
    labels = [*arguments.get("add_labels", ()), *arguments.get("remove_labels", ())]
    # A label that is both removed and added moves to the end, past those that each card has of its own.
    plain = [label for label in fields.clean_labels(labels) if terms.ref_of(label) is None]
    in_groups = len(plain) == len(labels) and bulk.OWN_FIELDS.isdisjoint(arguments.get("set", ()))
    return {"changed": bulk.apply(current, chosen, verbs[kind], lock, in_groups=in_groups, relabels=bool(labels))}


def _new_labels(arguments: Arguments) -> list[str]:
    return [*arguments.get("add_labels", ()), *arguments.get("set", {}).get("labels", ())]


def _edit(current: Change, some: Iterable[Card], arguments: Arguments) -> int:
    """`set_if_running` replaces `set` for the cards that an agent has, or is offered."""
    by_argument: dict[str, list[Card]] = {}
    for card in some:
        is_running = card.offered or (card.status == "in_progress" and card.claimed_by_id)
        name = "set_if_running" if is_running and "set_if_running" in arguments else "set"
        by_argument.setdefault(name, []).append(card)
    labels = arguments.get("add_labels", ()), arguments.get("remove_labels", ())
    return sum(
        operator_actions.edit_alike(current, alike, _as_stored(current, arguments.get(name, {})), *labels)
        for name, alike in by_argument.items()
    )


def _as_stored(current: Change, given: Arguments) -> cards.Fields:
    wanted = dict(given)
    if "assignee" in wanted:
        wanted["assignee_id"] = access.assignee_id(current.owner_id, wanted.pop("assignee"))
    elif (agent_id := wanted.get("assignee_id")) and not Agent.objects.filter(id=agent_id).exists():
        raise Conflict("gone", "That agent was deleted meanwhile. Nothing was changed.")
    if wanted.get("not_before"):
        wanted["not_before"] = datetime.fromisoformat(wanted["not_before"])
    return wanted
