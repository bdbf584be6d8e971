"""One import from start to finish. The command, REST and the console all end in `import_plan`."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

from django.db import transaction

from boards import fields
from boards.eligibility import listed
from boards.importers.merging import matching
from boards.importers.reading.formats import FORMATS as FORMATS
from boards.importers.reading.formats import read_plan
from boards.importers.reading.links import Links, link
from boards.importers.reading.ordering import BOARD_ORDERS, lay_out
from boards.importers.records import BadPlan, Plan, Record, one_line, quoted
from boards.importers.writing.writer import BATCH, Writer
from boards.lifecycle.boards import edit_board, ensure_board
from boards.models import CLOSED, Board, Grant
from core import limits, sql
from core.change import Change, change
from core.errors import Invalid

Summary = dict[str, Any]
#: Told the step that is under way, how much of it is done, and its size if that is known.
Progress = Callable[[str, int, int | None], None]


@dataclass(frozen=True)
class Options:
    format: str = ""
    order: str = ""
    claimable: bool = False
    prefix: str = ""
    dry_run: bool = False
    same_plan: bool = False


HELP = {
    "format": "Recognised from the content unless given.",
    "order": "By default, plan for Markdown and priority for trackers. A board that has cards keeps its own.",
    "claimable": "Let the dispatcher offer these cards to agents.",
    "prefix": "Put before every key, so that a second plan can share the board.",
    "dry_run": "Show the cards and their order, and store nothing.",
    "same_plan": "The file is the board's plan, however much it was rewritten.",
}

_THRESHOLDS = gc.get_threshold()


@contextmanager
def _young_collections_only() -> Iterator[None]:
    """A full collection would walk every record read so far, to free nothing, and stall the process's other calls."""
    gc.set_threshold(*_THRESHOLDS[:2], 2**30)
    try:
        yield
    finally:
        gc.set_threshold(*_THRESHOLDS)


@_young_collections_only()
def import_plan(
    owner_id: int, actor: str, slug: str, file: IO[bytes], options: Options, progress: Progress = lambda *_: None
) -> Summary:
    """Import all of a seekable file or none of it. A dry run does the same work and then takes it back."""
    if options.order and options.order not in BOARD_ORDERS:
        raise Invalid(f"The order {quoted(options.order)} is unknown. Use one of {', '.join(BOARD_ORDERS)}.")
    progress("Reading", 0, None)
    plan = read_plan(file, options.format)
    links = link(plan)
    _make_storable(plan, links, options)

    progress("Comparing", 0, None)
    with change(owner_id, actor, long=True) as current:
        board = ensure_board(current, slug)
        summary = _store(current, board, plan, links, options, progress)
        progress("Checking", 0, None)
        current.settle()
        if options.dry_run:
            transaction.set_rollback(True)
    if summary["created"] > BATCH and not options.dry_run:
        # Until autovacuum came round, lists would take this board for empty, and sort all of it for each page.
        sql.execute("ANALYZE (SKIP_LOCKED) boards_card (owner_id, board_id, status)")
    return summary


def _make_storable(plan: Plan, links: Links, options: Options) -> None:
    """Turns each record's key, title and labels into those of its card."""
    prefix, records = options.prefix.strip(), plan.records
    stripped = 0
    for record in records:
        record.key = prefix + record.key
        if "\0" in record.key or "\0" in record.title:
            raise BadPlan(f"{record.where}: the id or title has a NUL character.")
        _fit_title(record)
    for at, record in enumerate(records):
        labels = record.labels + [fields.BLOCKED_ON + records[target].key for target in links.waits[at]]
        labels += [fields.BLOCKED_ON + prefix + ref for ref in links.outside.get(at, ())]
        if fields.CLAIMABLE.isdisjoint(map(str.lower, record.labels)):
            labels += ["claimable"] if options.claimable else []
        elif not options.claimable:
            labels = [label for label in labels if label.lower() not in fields.CLAIMABLE]
            stripped += 1
        record.labels, record.waits_for = fields.tidy_labels(labels), ()
    if stripped:
        message = f"The file marks {stripped:,} of its cards claimable, which counts only with --claimable."
        plan.warnings.add("claimable labels", message)


def _fit_title(record: Record) -> None:
    record.title = title = one_line(record.title)
    if len(title) > limits.TITLE:
        cut = title[: limits.TITLE - 1]
        record.title = (cut.rpartition(" ")[0] if " " in cut[-80:] else cut) + "…"
        record.body = f"{title}\n\n{record.body}".rstrip()


def _store(current: Change, board: Board, plan: Plan, links: Links, options: Options, progress: Progress) -> Summary:
    records = plan.records
    has_cards = board.cards.exists()
    name = matching.name_of(plan, options.prefix.strip())
    matches: list[matching.Match | None] = [None] * len(records)
    if has_cards:
        matches = matching.find(board, [record.key for record in records], matching.kind_of(plan))
        matching.check_same_plan(board, plan, name, matches, trusted=options.same_plan)

    order = _choose_order(board, plan, matches, options.order, has_cards)
    edit_board(current, board, order=BOARD_ORDERS[order])
    lay_out(plan, links.waits, order)
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress("Writing", done, len(records))

    writer = Writer(current, board, plan, links.waits, name, order, matches, advance)
    outcomes = writer.write()
    counts = Counter(outcomes)
    totals = {outcome: counts[outcome] for outcome in ("created", "updated", "unchanged")}
    if counts["created"] or counts["updated"]:
        current.record("board.imported", {"format": plan.format, "order": order, **totals}, board=board.slug)

    known_outside = _warn_of_unknown_refs(board, plan, links, options.prefix.strip())
    _warn_of_stuck_cards(board, plan, matches)
    summary: Summary = {
        **totals,
        "dependencies": links.stated + known_outside,
        "warnings": plan.warnings.lines(),
        "board": board.slug,
        "format": plan.format,
        "order": order,
        "dry_run": options.dry_run,
        "next_step": _next_step(board, plan, options),
    }
    if options.dry_run:
        summary["cards"] = _preview(board, plan, outcomes)
    return summary


def _choose_order(board: Board, plan: Plan, matches: list[matching.Match | None], asked: str, has_cards: bool) -> str:
    if asked:
        if has_cards and BOARD_ORDERS[asked] != board.order:
            message = f"The board's order changes from {board.order} to {BOARD_ORDERS[asked]}, for all its cards."
            plan.warnings.add("order", message)
        return asked
    if not has_cards and board.order == "priority":
        return plan.order
    remembered = next((match.snapshot.order for match in matches if match and match.snapshot), "")
    meant = remembered or plan.order
    if BOARD_ORDERS[meant] == board.order:
        return meant
    plan.warnings.add("order", f"The board keeps its {board.order} order. Pass --order {meant} to change that.")
    if board.order == "waves":
        return "plan" if plan.order == "plan" else "phases"
    return board.order


def _warn_of_unknown_refs(board: Board, plan: Plan, links: Links, prefix: str) -> int:
    """Returns how many refs outside the file do name a card of the board."""
    refs = [(plan.records[at], prefix + ref) for at, some in links.outside.items() for ref in dict.fromkeys(some)]
    found = matching.find(board, [ref for _, ref in refs])
    for (record, ref), match in zip(refs, found, strict=True):
        if not match:
            message = f"{record.where}: {record.key} waits for {ref}, which is unknown and so does not block it."
            plan.warnings.add("unknown refs", message)
    return sum(map(bool, found))


def _warn_of_stuck_cards(board: Board, plan: Plan, matches: list[matching.Match | None]) -> None:
    for status in ("in_progress", "blocked"):
        new = (record for record, match in zip(plan.records, matches, strict=True) if not match)
        if keys := [record.key for record in new if record.status == status]:
            plan.warnings.add(
                "cards that no agent is offered",
                f"No agent is offered a card that arrives {status}, and what follows it waits: {listed(keys)}. "
                f"To queue them: dispatcher rerun --board {board.slug} --status {status}",
            )


def _next_step(board: Board, plan: Plan, options: Options) -> str:
    if options.dry_run:
        return "Nothing was stored. Import without --dry-run to store these cards."
    if all(record.status in CLOSED for record in plan.records):
        return "Every task in the file is finished, so there is nothing to start."
    if not options.claimable and board.cards.filter(claimable=False).exclude(status__in=CLOSED).exists():
        return "Agents are offered only claimable cards. To start these, import the file again with --claimable."
    steps = ["dispatch is on (dispatcher dispatch --enable)"]
    if not Grant.objects.filter(board=board).exists():
        steps.insert(0, f"an agent has this board (dispatcher add_agent NAME --board {board.slug})")
    return f"The cards start once {' and '.join(steps)}."


def _preview(board: Board, plan: Plan, outcomes: list[str]) -> list[Summary]:
    """The plan's cards as the board now has them, in the order that it would consider them."""
    actions = {record.key.lower(): outcome for record, outcome in zip(plan.records, outcomes, strict=True)}
    names = ("key", "title", "status", "priority", "labels", "position", "wave", "hold")
    rows = board.cards.order_by("stage", "-priority", "position").values_list(
        "folded_key", "id", *names, "pinned", "assignee__name"
    )
    return [
        {"action": action, **dict(zip(names, values, strict=True)), "assignee": agent if pinned else None}
        for key, card_id, *values, pinned, agent in rows
        if (action := actions.get(key or card_id))
    ]
