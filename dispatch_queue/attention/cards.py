"""Cards that only a person can move, and boards whose work has ended badly."""

import shlex
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from boards import ordering
from boards.models import CLOSED, WAITING, Board, BranchTip, Card, Dependency, Hold, Run
from dispatch_queue.attention.items import MOST, Item
from dispatch_queue.scheduler.snapshot import BoardState

#: Work that was sent back, or answered, is listed once it has been ready for this long.
PASSED_OVER = timedelta(hours=1)
#: A card is listed once it has come back from this many pauses of its agents.
MANY_PAUSES = 5

_ASKED_FOR = Q(status__in=WAITING, claimable=True, hold="")
#: By cause: the cards, what is said of one, and the command that frees it.
_PARKED = {
    "held": (~Q(hold="") & ~Q(hold=Hold.QUESTION) & ~Q(status__in=CLOSED), "is held ({card.hold})", "resume {ref}"),
    "blocked": (Q(status="blocked", hold=""), "has the status blocked", "resume {ref}"),
    "unclaimed": (Q(status="in_progress", claimed_by=None, hold=""), "is in progress with no agent", "resume {ref}"),
    "not_claimable": (
        Q(status__in=WAITING, claimable=False, hold=""),
        "has no 'claimable' label",
        "edit_cards {ref} --add-label claimable",
    ),
}


def items(owner_id: int, boards: list[BoardState], now: datetime, without_reviewer: Q) -> Iterator[Item]:
    cards = Card.objects.filter(board__in=[board.id for board in boards])
    held = cards.filter(~Q(hold=""), owner_id=owner_id)

    for card in _first(held.filter(hold=Hold.QUESTION, asked_of="")):
        detail, cure = f"'{card}' asks: {card.hold_reason}", "Answer it: `dispatcher answer {ref} TEXT`."
        yield _item("question", card, detail, cure, occasion=f":{card.questions}")
    for card in _first(held.filter(hold=Hold.ATTEMPTS)):
        detail = f"'{card}' is out of attempts. {card.hold_reason}"
        yield _item("out_of_attempts", card, detail, "Mend the cause, then `dispatcher resume {ref}`.")
    reason = Subquery(Run.objects.filter(id=OuterRef("last_run")).values("review"))
    for_a_person = cards.filter(Q(awaits_reviewer=False) | without_reviewer, status="in_review")
    for card in _first(for_a_person.annotate(review=reason)):
        why = "No agent that may review it is available." if card.awaits_reviewer else card.review or ""
        detail = f"'{card}' waits for your review. {why}".strip()
        cure = "`dispatcher approve {ref}`, or `dispatcher reject {ref} TEXT`."
        yield _item("review", card, detail, cure, occasion=f":{card.last_run}")

    for cause, (which, words, command) in _PARKED.items():
        for card in _in_the_way(owner_id, (held if cause == "held" else cards).filter(which), boards):
            detail = f"On '{card.board.slug}', '{card}' {words.format(card=card)}, and work waits behind it."
            yield _item("stalled", card, detail, f"Finish it, or `dispatcher {command}`.", cause)
    ready = cards.filter(status__in=WAITING, candidate=True, offered=False)
    for card in _first(ready.filter(returns_to__isnull=False, updated_at__lt=now - PASSED_OVER)):
        detail = f"'{card}' was sent back to its agent, and has been passed over for more than an hour."
        cure = "Raise its priority: `dispatcher edit_cards {ref} --set-priority urgent`."
        yield _item("stalled", card, detail, cure, "passed_over", ":passed_over")
    for card in _first(cards.filter(_ASKED_FOR, pauses__gte=MANY_PAUSES)):
        detail = f"Agents have paused {card.pauses} times while working on '{card}'. It may be too large for a quota."
        yield _item("stalled", card, detail, "Split it, or `dispatcher hold {ref}`.", "pauses", ":pauses")
    yield from _failing_branches(boards)


def _in_the_way(owner_id: int, parked: QuerySet[Card], boards: list[BoardState]) -> Iterable[Card]:
    """Those of the parked cards that work which was asked for waits behind, by a label or by its board's order."""
    # Few boards have both kinds, or are waited for by another board. The rest need no closer look.
    if not (with_parked := list(parked.values_list("board", flat=True).distinct())):
        return ()
    asked_for = Card.objects.filter(_ASKED_FOR)
    across = Dependency.objects.filter(from_board__in=Board.objects.filter(owner_id=owner_id).values("id")).values(
        "board"
    )
    wanted = Exists(asked_for.filter(board=OuterRef("id"))) | Q(id__in=across)
    with_both = set(Board.objects.filter(wanted, id__in=with_parked).values_list("id", flat=True))
    blocks = Exists(Dependency.objects.filter(Exists(asked_for.filter(id=OuterRef("card"))), blocker=OuterRef("pk")))
    at_gates = ordering.at_gates((board.id, board.gate) for board in boards if board.id in with_both)
    behind = Exists(asked_for.filter(board=OuterRef("board"), stage__gt=OuterRef("stage")))
    return _first(parked.filter(blocks | at_gates & behind, board__in=with_both))


def _failing_branches(boards: list[BoardState]) -> Iterator[Item]:
    idle = {board.id: board.slug for board in boards if not board.runs}
    to_come = Card.objects.filter(_ASKED_FOR, board=OuterRef("board"))
    for tip in BranchTip.objects.filter(~Exists(to_come), board__in=idle, check_passed=False).defer("check_output"):
        slug = idle[tip.board_id]
        detail = (
            f"Work on '{slug}' has ended, and the check fails on {tip.branch or 'its branch'} at {tip.commit[:12]}."
        )
        cure = f"Mend it by hand, or add a card that does: `dispatcher add 'Make the check pass' --board {slug}`."
        yield Item("branch_failing", f"branch_failing:{tip.board_id}:{tip.commit}", detail, slug, cure=cure)


def _first(cards: Any) -> Any:
    shown = ("key", "title", "hold", "hold_reason", "last_run", "questions", "pauses", "awaits_reviewer", "board__slug")
    return cards.select_related("board").only(*shown).order_by("created_at")[:MOST]


def _item(kind: str, card: Card, detail: str, cure: str, cause: str | None = None, occasion: str = "") -> Item:
    """`{ref}` in the cure names the card. `occasion` tells this trouble from the card's others of the same kind."""
    ref = f"{shlex.quote(card.key)} --board {card.board.slug}" if card.key[:1].isalnum() else card.id
    key = f"{kind}:{card.id}{occasion}"
    return Item(kind, key, detail, card.board.slug, card.id, cure=cure.format(ref=ref), cause=cause)
