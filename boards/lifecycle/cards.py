"""Creating, editing and deleting cards, one or many."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import partial
from operator import attrgetter
from os.path import commonprefix
from typing import Any

from django.db.models import Q, QuerySet

from agents.models import Agent
from boards import derived, fields
from boards.importers import deleted
from boards.lifecycle import dependencies, families, rows, runs, updates
from boards.lifecycle.deferred_checks import deferred_checks
from boards.lifecycle.dependencies import IDS
from boards.models import CLOSED, HANDED_IN, WAITING, Board, Card, Comment, Hold, Order, Run
from core import sql
from core.batches import batched
from core.change import Change, apply_fields, long_change
from core.errors import Invalid
from core.ids import new_ids

Fields = dict[str, Any]
BATCH = 2000

_COUNTS_RESET: Fields = {
    **dict.fromkeys(("releases", "pauses", "interruptions", "questions"), 0),
    "reservation": "",
    "reserved_until": None,
}
#: What a card gets when a person gives it another go.
FRESH_START: Fields = {"hold": "", "hold_reason": "", "attempts": 0, "due_at": None, **_COUNTS_RESET}
_SET_BY_THE_SERVER = ("kind", "depth", "answer_by")
_UNAUDITED = frozenset({"source", "due_at", "failed_by", "returns_to", "last_run", "claimed_by_id", *_COUNTS_RESET})
# What `_finish` may change in an edit that does not name it.
_WORKED_OUT = ("due_at", *derived.COLUMNS)
_worked_out = attrgetter(*_WORKED_OUT)
_PIN_NEEDS_AGENT = "To pin a card, give its assignee."
_LAST_POSITION = """
SELECT coalesce((SELECT position FROM boards_card WHERE board_id = %(board)s::bigint
                 ORDER BY position DESC LIMIT 1), 0) AS position
"""
_DELETE = f"""
WITH comments AS (DELETE FROM boards_comment WHERE card_id = ANY({IDS})),
     runs AS (UPDATE boards_run SET card_id = NULL, result = '', answer = '' WHERE card_id = ANY({IDS}) RETURNING id),
     evidence AS (DELETE FROM boards_evidence WHERE run_id = ANY(ARRAY(SELECT id FROM runs))),
     updates AS (DELETE FROM boards_update WHERE run_id = ANY(ARRAY(SELECT id FROM runs))),
     orphans AS (UPDATE boards_card SET parent_id = NULL WHERE parent_id = ANY({IDS}) AND id <> ALL({IDS})),
     logs AS (DELETE FROM boards_logline WHERE run_id = ANY(ARRAY(SELECT id FROM runs)))
DELETE FROM boards_card WHERE id = ANY({IDS})
"""
_NAMES = f"""
SELECT id, key, title, (SELECT slug FROM boards_board WHERE id = board_id) FROM boards_card WHERE id = ANY({IDS})
"""


def create_cards(change: Change, board: Board, cards: Sequence[Card]) -> None:
    """Stores unsaved cards, in this order of age. One with an assignee is pinned; one with no position goes last.

    Cards of one call may wait for each other in any order.
    """
    last_position = sql.row(_LAST_POSITION, board=board.pk).position
    for number, (card, card_id) in enumerate(zip(cards, new_ids("tsk", len(cards)), strict=True)):
        if card.position is None:
            card.position = last_position + 1
        last_position = max(last_position, card.position)
        prepare(change, board, card, card_id, number)
        record_creation(change, board, card)
    links = dependencies.resolve(board, cards)
    rows.insert(cards)
    adopters = dependencies.adopt(board, cards)
    dependencies.store(links)
    if links or adopters or board.order != Order.PRIORITY:
        after = deferred_checks(change, board)
        after.recount |= adopters
        after.suspects |= adopters | {link[0] for link in links}
    change.frees_work |= any(card.claimable for card in cards)


def prepare(change: Change, board: Board, card: Card, card_id: str, age: int) -> None:
    """Completes and checks a new card, without the database. `age` numbers the change's cards from the oldest."""
    card.id, card.owner_id, card.board_id = card_id, change.owner_id, board.pk
    card.created_at = card.updated_at = change.now + timedelta(microseconds=age)
    if card.pinned and card.assignee_id is None:
        raise Invalid(_PIN_NEEDS_AGENT)
    card.pinned, card.labels = card.assignee_id is not None, fields.clean_labels(card.labels)
    _finish(change, card, board)


def record_creation(change: Change, board: Board, card: Card) -> None:
    changes = {"key": card.key, "title": card.title, "status": card.status, "labels": card.labels[:20]}
    change.record("card.created", changes, board=board.slug, card=card.id)


def create_for_agents(change: Change, board: Board, cards: Sequence[Card], *, age_of: Card | None = None) -> None:
    """As `create_cards`, for subtasks and for cards that answer. With `age_of`, they queue where that card does."""
    create_cards(change, board, cards)
    if age_of:
        for card in cards:
            card.created_at, card.overdue = age_of.created_at, age_of.overdue
    rows.update(cards, (*_SET_BY_THE_SERVER, "created_at", "overdue"))


def create_card(change: Change, board: Board, **values: Any) -> Card:
    card = Card(**values)
    create_cards(change, board, [card])
    return card


def edit_cards(change: Change, edits: Iterable[tuple[Card, Fields]], action: str = "card.edited") -> int:
    """Applies to each card its fields, with all that follows from them. Returns how many cards changed.

    `assignee_id` pins the card, or pools it if None. Runs that an edit makes invalid end with it.
    """
    boards: dict[int, Board] = {}
    count = 0
    for batch in batched(edits, BATCH):
        boards |= Board.objects.in_bulk({card.board_id for card, _ in batch} - boards.keys())
        by_board = defaultdict(list)
        for card, wanted in batch:
            if implied := _with_consequences(card, wanted):
                by_board[card.board_id].append((card, implied))
        count += sum(_edit(change, boards[board_id], some, action) for board_id, some in by_board.items())
    return count


def edit_card(change: Change, card: Card, **wanted: Any) -> None:
    """As `edit_cards`. If the key changes, the labels that name the old one follow it."""
    edits = [(card, wanted)]
    old, new = card.folded_key, wanted.get("key", card.key).strip() or card.id
    if old and old != new.lower():
        for waiting in each(Card.objects.filter(dependencies__blocker=card, dependencies__ref=old)):
            same_board = waiting.board_id == card.board_id
            labels = fields.follow_keys(waiting.labels, {old: new}, card.board.slug, same_board=same_board)
            edits.append((waiting, {"labels": labels}))
    edit_cards(change, edits)


@long_change
def each(cards: QuerySet[Card]) -> Iterable[Card]:
    """The cards that match now, read a batch at a time and without their long fields."""
    for ids in batched(list(cards.values_list("id", flat=True)), BATCH):
        yield from Card.objects.filter(id__in=ids).defer("body", "source").order_by("created_at")


def running(change: Change) -> set[str]:
    """The ids of the owner's cards that are offered or claimed."""
    return set(Run.objects.filter(owner_id=change.owner_id, ended_at=None).values_list("card", flat=True))


def delete_cards(change: Change, cards: Iterable[Card]) -> None:
    delete_by_id(change, [card.id for card in cards])


def delete_by_id(
    change: Change,
    card_ids: Sequence[str],
    advance: Callable[[int], None] = lambda _: None,
    *,
    with_board: bool = False,
) -> None:
    live, waiting = running(change), set[str]()
    # Otherwise each batch would unblock the cards of later ones, only for them to be deleted too.
    for ids in batched(card_ids, BATCH):
        dependencies.forget(ids)
    # Running cards come last, since a heartbeat has to wait for the change that has ended its run.
    for ids in batched(sorted(card_ids, key=live.__contains__), BATCH):
        going = set(ids)
        runs.end_where(change, Q(card__in=going & live), "The card was deleted.")
        waiting |= dependencies.disown(ids, by_id_too=True)
        if not with_board:
            relatives = families.follow_ups(families.related(ids), deleted=True)
            edit_cards(change, [(card, wanted) for card, wanted in relatives if card.id not in going])
            deleted.remember(ids)
            for card in sql.rows(_NAMES, ids=" ".join(ids)):
                change.record("card.deleted", {"key": card.key, "title": card.title}, board=card.slug, card=card.id)
        sql.execute(_DELETE, ids=" ".join(ids))
        advance(len(ids))
    # Agents may finish other blockers of these cards until their board is locked.
    change.before_commit(object(), partial(dependencies.recount, waiting))
    change.frees_work = True


def comment(change: Change, card: Card, body: str) -> Comment:
    added = Comment.objects.create(card=card, author=change.actor, body=body, created_at=change.now)
    change.record("card.commented", {"comment": added.pk}, board=card.board.slug, card=card.id)
    updates.add(change, card, "comment", body)
    return added


def _finish(change: Change, card: Card, board: Board) -> None:
    card.key = card.key.strip()
    if card.not_before and card.not_before > (card.due_at or change.now):
        card.due_at = card.not_before
    derived.derive(card, board)
    fields.check(card)


def _with_consequences(card: Card, wanted: Fields) -> Fields:
    """The fields that really change, and those that must change with them."""
    wanted, implied = dict(wanted), Fields()
    if "labels" in wanted:
        wanted["labels"] = fields.clean_labels(wanted["labels"])
    if "assignee_id" in wanted:
        wanted["pinned"] = wanted["assignee_id"] is not None
        if wanted["pinned"]:
            implied |= {"reservation": "", "reserved_until": None}
        if card.hold == Hold.DRAINED:
            implied |= {"hold": "", "hold_reason": ""}
    elif wanted.get("pinned") and card.assignee_id is None:
        raise Invalid(_PIN_NEEDS_AGENT)
    elif wanted.get("pinned") is False and not (card.offered or card.claimed_by_id):
        implied["assignee_id"] = None
    status = wanted.get("status", card.status)
    if status != card.status:
        if status in CLOSED or card.hold == Hold.BACKLOG:
            implied |= {"hold": "", "hold_reason": ""}
        if status not in HANDED_IN:
            implied["claimed_by_id"] = None
            if card.status in HANDED_IN:
                implied |= {"attempts": 0, **_COUNTS_RESET}
                implied |= {} if wanted.get("pinned", card.pinned) else {"assignee_id": None}
        if status == "backlog" and not implied.get("hold", card.hold):
            implied |= {"hold": "backlog", "hold_reason": "It was moved to the backlog."}
    if card.awaits_reviewer and (status != card.status or wanted.get("hold")):
        implied["awaits_reviewer"] = False
    if card.asked_of and (implied | wanted).get("hold", card.hold) != Hold.QUESTION:
        implied["asked_of"] = ""
    if wanted.get("not_before", card.not_before) != card.not_before:
        implied["due_at"] = None
    return {name: value for name, value in (implied | wanted).items() if getattr(card, name) != value}


def _why_runs_end(card: Card, wanted: Fields) -> str:
    if wanted.get("hold"):
        return f"The card was held ({wanted['hold']}). {wanted.get('hold_reason', '')}".strip()
    if "status" in wanted and not (card.status in WAITING and wanted["status"] in WAITING):
        return f"The card was moved to {wanted['status']}."
    if "awaits_reviewer" in wanted:
        return "The review was passed to a person."
    return "The card was reassigned." if "assignee_id" in wanted else ""


def _end_invalid_runs(change: Change, edits: list[tuple[Card, Fields]]) -> None:
    live: defaultdict[str, dict[str, Card]] = defaultdict(dict)
    for card, wanted in edits:
        if reason := _why_runs_end(card, wanted):
            # This shuts out a late result. Work that was handed in keeps its run, which a rejection has to find.
            if card.status not in HANDED_IN:
                wanted["last_run"] = ""
            if card.offered or (card.claimed_by_id and card.status == "in_progress"):
                live[reason][card.id] = card
                if wanted.get("pinned"):
                    wanted.setdefault("assignee_id", card.assignee_id)
                elif "pinned" in wanted:
                    wanted["assignee_id"] = None
    for reason, cards in live.items():
        for run in runs.end_where(change, Q(card__in=list(cards)), reason):
            card = cards[run.card_id]
            card.offered = False
            if not card.awaits_reviewer:
                card.claimed_by_id, card.status = None, run.waiting_status or card.status
                card.assignee_id = card.assignee_id if card.pinned else None


def _edit(change: Change, board: Board, edits: list[tuple[Card, Fields]], action: str) -> int:
    _end_invalid_runs(change, edits)
    after = deferred_checks(change, board)
    agent_ids = {
        i for card, wanted in edits if "assignee_id" in wanted for i in (card.assignee_id, wanted["assignee_id"])
    }
    names = dict(Agent.objects.filter(id__in=[one for one in agent_ids if one]).values_list("id", "name"))
    columns, before = {"updated_at"}, [_worked_out(card) for card, _ in edits]
    relabelled, rekeyed, count = [], [], 0
    for card, wanted in edits:
        key, stage, closed = card.folded_key, card.stage, card.status in CLOSED
        refs = fields.refs_of(card) if "labels" in wanted else None
        changes = apply_fields(card, wanted)
        columns.update(changes)
        _finish(change, card, board)
        updates.add_edit(change, card, changes)
        if refs is not None and fields.refs_of(card) != refs:
            relabelled.append(card)
        if card.folded_key != key:
            rekeyed.append(card)
        if (card.status in CLOSED) != closed:
            after.opened_or_closed.add(card.id)
        if card.stage != stage or (closed and card.status not in CLOSED):
            after.suspects.add(card.id)
        after.moved |= "position" in changes or "wave" in changes
        if wanted.keys() - {"source"}:
            card.updated_at = change.now
            change.record(action, _audited(changes, names), board=board.slug, card=card.id)
            count += 1
    # One column's values at a time, before and after.
    old, new = zip(*before, strict=True), zip(*(_worked_out(card) for card, _ in edits), strict=True)
    columns.update(name for name, was, now in zip(_WORKED_OUT, old, new, strict=True) if was != now)
    rows.update([card for card, _ in edits], columns)

    relinked = dependencies.disown([card.id for card in rekeyed], by_id_too=False) | dependencies.adopt(board, rekeyed)
    dependencies.forget([card.id for card in relabelled])
    dependencies.store(dependencies.resolve(board, relabelled))
    # This does not wait for the end of the change, where a long one holds up dispatch.
    dependencies.recount([card.id for card in relabelled])
    after.recount |= relinked
    after.suspects |= relinked | {card.id for card in relabelled}
    change.frees_work = True
    no_longer_asking = [card.id for card, wanted in edits if wanted.get("asked_of") == ""]
    change.needs_a_person |= any(wanted.get("asked_of") == "" and card.hold for card, wanted in edits)
    edit_cards(change, families.follow_ups([card for card, _ in edits], no_longer_asking=no_longer_asking))
    edit_cards(change, families.follow_holds([card for card, wanted in edits if "hold" in wanted]))
    return count


def _audited(changes: dict[str, list[Any]], names: dict[int, str]) -> Fields:
    shown = {name: pair for name, pair in changes.items() if name not in _UNAUDITED}
    if "assignee_id" in shown:
        shown["assignee"] = [names.get(agent_id) for agent_id in shown.pop("assignee_id")]
    if "body" in shown:
        start = max(0, len(commonprefix(shown["body"])) - 200)  # noqa: RUF071 (these are not paths)
        shown["body"] = [("…" if start else "") + text[start : start + 1000] for text in shown["body"]]
    return shown
