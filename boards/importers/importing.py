"""One import from start to finish. The command, REST and the console all end in `import_plan`."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from django.db import transaction

from boards.importers import summary
from boards.importers.meanings import Meanings
from boards.importers.merging import matching
from boards.importers.merging.comparing import Comparison, compare
from boards.importers.models import DeletedTask, ImportChoices
from boards.importers.reading.formats import FORMATS as FORMATS
from boards.importers.reading.formats import read_plan
from boards.importers.reading.holds import hold_doubtful, report_held
from boards.importers.reading.links import link
from boards.importers.reading.ordering import BOARD_ORDERS as BOARD_ORDERS
from boards.importers.reading.ordering import lay_out
from boards.importers.records import Plan, one_line, quoted
from boards.importers.summary import Summary as Summary
from boards.importers.writing import memory
from boards.importers.writing.dropped import Dropped
from boards.importers.writing.new_cards import BATCH, NewCards
from boards.importers.writing.renumbering import renumber
from boards.importers.writing.storable import make_storable, take_other_boards_refs
from boards.importers.writing.unlocked import LateLock
from boards.importers.writing.writer import Writer
from boards.lifecycle.deferred_checks import DeferredChecks, deferred_checks
from boards.lifecycle.locking import BoardChanged
from boards.models import CLOSED, Board, Order
from core import sql
from core.change import Change, Progress, change
from core.errors import Invalid


@dataclass(frozen=True)
class Options:
    format: str = ""
    order: str = ""
    claimable: bool = False
    prefix: str = ""
    dry_run: bool = False
    same_plan: bool = False
    restore_deleted: bool = False
    path: str = ""
    map: Sequence[str] = ()
    #: How many cards a dry run lists, if not all.
    most_shown: int | None = None


HELP = {
    "format": "Recognised from the content unless given.",
    "order": "By default, plan for Markdown and priority for trackers. A board with open cards keeps its own.",
    "claimable": "Let the dispatcher offer these cards to agents.",
    "prefix": "Put before every key, so that a second plan can share the board.",
    "dry_run": "Show the cards and their order, and store nothing.",
    "same_plan": "The file is the board's plan, however much it was rewritten.",
    "restore_deleted": "Bring back the file's cards that were deleted here.",
    "path": "Where the plan is in its repository. Agents are told.",
    "map": "What a word of the file means, as VALUE=MEANING or KIND:VALUE=MEANING. The board remembers it.",
}

_THRESHOLDS = gc.get_threshold()


@contextmanager
def _young_collections_only() -> Iterator[None]:
    """A full collection would walk every record read so far, to free nothing, and stall the process's other calls."""
    gc.set_threshold(50_000, 2**30, 2**30)
    try:
        yield
    finally:
        gc.set_threshold(*_THRESHOLDS)


@_young_collections_only()
def import_plan(
    owner_id: int, actor: str, slug: str, file: IO[bytes], options: Options, progress: Progress = lambda *_: None
) -> Summary:
    """Import all of a seekable file or none of it. A dry run does the same work where nobody sees it."""
    if options.order and options.order not in BOARD_ORDERS:
        raise Invalid(f"The order {quoted(options.order)} is unknown. Use one of {', '.join(BOARD_ORDERS)}.")
    if "\0" in slug + options.prefix + options.path:
        raise Invalid("The board, the prefix or the path has a NUL character.")

    def attempt(*, lock_at_once: bool) -> Summary:
        try:
            with change(owner_id, actor, long=True) as current:
                answer = _import(current, slug, file, options, progress, lock_at_once)
                if options.dry_run:
                    transaction.set_rollback(True)
        except BoardChanged:
            return attempt(lock_at_once=True)
        return answer

    answer = attempt(lock_at_once=False)
    if answer["created"] > BATCH and not options.dry_run:
        # Until autovacuum came round, lists would take this board for empty, and sort all of it for each page.
        transaction.on_commit(lambda: sql.execute("ANALYZE (SKIP_LOCKED) boards_card (owner_id, board_id, status)"))
    return answer


def _import(
    current: Change, slug: str, file: IO[bytes], options: Options, progress: Progress, at_once: bool
) -> Summary:
    progress("Reading", 0, None)
    choices = ImportChoices.objects.filter(board__owner=current.owner_id, board__slug=slug).first() or ImportChoices()
    plan = read_plan(file, options.format, Meanings(choices.meanings, options.map))
    links, prefix = link(plan), options.prefix.strip()
    elsewhere = take_other_boards_refs(current.owner_id, links)
    make_storable(plan, links, elsewhere, prefix, claimable=options.claimable)
    doubtful = hold_doubtful(plan)
    name = matching.name_of(plan, prefix)
    path = memory.add_path(plan, choices, name, one_line(options.path))

    progress("Comparing", 0, None)
    lock = LateLock(current, slug, plan, dry_run=options.dry_run, at_once=at_once)
    board = lock.board
    found = compare(board, plan, name, same_plan=options.same_plan, restore_deleted=options.restore_deleted)
    lock.rests_on = found.rests_on
    if found.new_keys:
        lock.take()
        _renumber(current, board, plan, found)
    order = _choose_order(board, plan, found, options.order)
    lock.set_order(BOARD_ORDERS[order])
    lay_out(plan, links.waits, order)
    outside = [prefix + ref for refs in links.outside.values() for ref in dict.fromkeys(refs)]
    known = [ref.lower() for ref, match in zip(outside, matching.find(board, outside), strict=True) if match]

    writer = Writer(current, board, plan, name, order, found, _counting(progress, len(plan.records)))
    new = writer.new_cards()
    edits = bool(writer.to_edit or found.dropped) or lock.changes_order
    # Where only `link` and `lay_out` have tied and placed the new cards, those can make no cycle.
    may_clash = board.order != Order.PRIORITY and (plan.laid_out or any(found.matches))
    suspects = set(new.ids if outside or elsewhere or may_clash else ())
    is_only_shown = options.dry_run and not (edits or suspects or new.are_awaited())
    dropped = Dropped(current, plan, found.dropped)
    if not is_only_shown and (edits or new.ids):
        _write(lock, writer, new, dropped, suspects, edits=edits)
    outcomes = writer.outcomes
    for at, match in enumerate(found.matches if found.new_keys else ()):
        outcomes[at] = "updated" if match and match.id in found.new_keys else outcomes[at]
    counts = Counter(outcomes)
    totals = {outcome: counts[outcome] for outcome in ("created", "updated", "unchanged")}
    dropped.warn()

    progress("Checking", 0, None)
    current.settle()
    memory.store_texts(board, plan)
    memory.store_choices(current, board, choices, plan, {name: path} if path else {})
    if options.restore_deleted:
        DeletedTask.objects.filter(board=board, key__in=[record.key for record in plan.records]).delete()
    if counts["created"] or counts["updated"]:
        current.record("board.imported", {"format": plan.format, "order": order, **totals}, board=board.slug)

    held = summary.still_held(board, doubtful, new.keys)
    unknown = report_held(plan, held)
    summary.warn_of_unknown_refs(plan, links, prefix, set(known))
    summary.warn_of_cards(board, plan, found, outcomes)
    shown = summary.preview(board, plan, outcomes, new if is_only_shown else ()) if options.dry_run else []
    return {
        **totals,
        "held": len(held) + len(dropped.held),
        "dependencies": links.stated + len(known) + sum(map(len, elsewhere.values())),
        "warnings": plan.warnings.lines(),
        "unknown": unknown,
        "board": board.slug,
        "new_board": lock.is_new,
        "format": plan.format,
        "order": order,
        "dry_run": options.dry_run,
        "next_step": summary.next_step(board, dry_run=options.dry_run, claimable=options.claimable),
        **({"cards": shown[: options.most_shown]} if options.dry_run else {}),
    }


def _write(lock: LateLock, writer: Writer, new: NewCards, dropped: Dropped, suspects: set[str], *, edits: bool) -> None:
    if lock.dry_run:
        lock.take()
    idle = lock.take_idle(writer.to_edit | dropped.to_hold)
    with lock.racing():
        new.store()
        writer.edit(idle)
    dropped.hold(idle)
    if edits:
        deferred_checks(writer.change, writer.board).suspects |= suspects
    else:
        # The board is as it will be, so this check need not wait for the lock.
        DeferredChecks(writer.change, writer.board, suspects=suspects).refuse_cycles()
    lock.take()
    lock.link()
    writer.keep_behind(lock.added.difference(new.ids))
    writer.edit(writer.to_edit - idle)
    dropped.hold(dropped.to_hold - idle)


def _counting(progress: Progress, total: int) -> Callable[[int], None]:
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress("Writing", done, total)

    return advance


def _renumber(current: Change, board: Board, plan: Plan, found: Comparison) -> None:
    renumber(current, board, found.new_keys)
    # The cards' snapshots now name their blockers by the new keys.
    found.matches = matching.find(board, [match.id if match else "" for match in found.matches], matching.kind_of(plan))


def _choose_order(board: Board, plan: Plan, found: Comparison, asked: str) -> str:
    is_in_use = board.cards.exclude(status__in=CLOSED).exists()
    if asked:
        if is_in_use and BOARD_ORDERS[asked] != board.order:
            message = f"The board's order changes from {board.order} to {BOARD_ORDERS[asked]}, for all its cards."
            plan.warnings.add("order", message)
        return asked
    remembered = next((match.snapshot.order for match in found.matches if match and match.snapshot), "")
    if not is_in_use and board.order == "priority":
        return remembered or plan.order
    meant = remembered or plan.order
    if BOARD_ORDERS[meant] == board.order:
        return meant
    plan.warnings.add("order", f"The board keeps its {board.order} order. Pass --order {meant} to change that.")
    if board.order == "waves":
        return "plan" if plan.order == "plan" else "phases"
    return board.order
