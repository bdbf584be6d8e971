"""A person's say over cards: holds, reruns and review. Each verb is an edit, so it ends runs as edits do."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Q, QuerySet

from agents import scores
from agents.models import Agent
from boards import fields
from boards.lifecycle import locking, runs
from boards.lifecycle.cards import FRESH_START, Fields, comment, each, edit_cards
from boards.models import CLOSED, HANDED_IN, Card, Hold, Kind, Outcome, Reservation, Run
from core.change import Change, long_change
from core.errors import Conflict

#: How long rejected work waits for the agent that did it.
AUTHOR_WAIT = timedelta(seconds=30)


def hold(change: Change, cards: Iterable[Card], reason: str = "", *, replace_reason: bool = False) -> int:
    """A card that is held already keeps its reason, unless it has none or `replace_reason` is set."""

    def held(card: Card) -> Fields:
        earlier = card.hold_reason if card.hold and not (replace_reason and reason) else ""
        return {"hold": "manual", "hold_reason": earlier or reason}

    # Over these, a manual hold would hide why the card stopped.
    unheld = (card for card in cards if card.status not in CLOSED and card.hold not in (Hold.ATTEMPTS, Hold.QUESTION))
    return edit_cards(change, ((card, held(card)) for card in unheld), "card.held")


def resume(change: Change, cards: Iterable[Card]) -> int:
    """Lifts holds. An unheld card that is `blocked`, or in progress with nobody on it, goes back to `todo`."""

    def resumed(card: Card) -> Fields:
        stopped = card.status == "blocked" or (card.status == "in_progress" and not card.claimed_by_id)
        return FRESH_START if card.hold else FRESH_START | {"status": "todo"} if stopped else {}

    return edit_cards(change, ((card, resumed(card)) for card in cards), "card.resumed")


def rerun(change: Change, cards: Iterable[Card]) -> int:
    """Starts cards afresh, whatever their state. Their runs stay as history."""
    afresh = FRESH_START | {"status": "todo", "failed_by": [], "rejections": 0}
    return edit_cards(change, ((card, afresh) for card in cards), "card.rerun")


def edit_alike(
    change: Change,
    cards: Iterable[Card],
    wanted: Fields,
    add_labels: Iterable[str] = (),
    remove_labels: Iterable[str] = (),
) -> int:
    added, removed = list(add_labels), {label.lower() for label in fields.clean_labels(remove_labels)}

    def labels(card: Card) -> list[str]:
        return [label for label in wanted.get("labels", card.labels) if label.lower() not in removed] + added

    return edit_cards(change, ((card, wanted | {"labels": labels(card)}) for card in cards))


def approve(change: Change, card: Card, remark: str = "") -> None:
    if card.status != "done":
        _must_be_in_review(card)
        if card.hold:
            raise Conflict("held", f"This card is held, so resume it first. {card.hold_reason}".strip())
        if remark.strip():
            comment(change, card, remark)
        approve_all(change, [card])


def approve_all(change: Change, cards: Iterable[Card]) -> int:
    """Passes over those that are not in review, or are held."""
    in_review = (card for card in cards if card.status == "in_review" and not card.hold)
    return edit_cards(change, ((card, {"status": "done"}) for card in in_review), "card.approved")


def reject(change: Change, card: Card, reason: str, author_wait: timedelta = AUTHOR_WAIT) -> None:
    """Sends work back, to the agent that did it first."""
    _must_be_in_review(card)
    comment(change, card, reason)
    author = card.claimed_by_id
    Run.objects.filter(id=card.last_run, outcome=Outcome.COMPLETED).update(outcome=Outcome.REJECTED, reason=reason)
    scores.count_outcomes("rejected", [(author, card.role)])
    sent_back: Fields = {"status": "todo", "returns_to": author}
    agent = Agent.objects.filter(id=author or 0, grants__board=card.board_id).first()
    if agent and not (card.pinned or agent.is_away(change.now)):
        sent_back |= {"reservation": Reservation.AUTHOR, "reserved_until": change.now + author_wait}
    edit_cards(change, [(card, sent_back)], "card.rejected")


@long_change
def cancel_tasks(change: Change, agent: Agent, *, requeue: bool = False) -> int:
    """Takes from an agent every card that it has claimed, is offered or is pinned to, and holds or pools them."""
    count = take_pinned_cards(change, agent, requeue=requeue)
    change.lock()
    reviews = runs.end_where(change, Q(agent=agent, kind=Kind.REVIEW), f"The tasks of {agent.name} were cancelled.")
    # Where work would be held, a review goes to a person.
    unreviewed = Card.objects.filter(id__in=[] if requeue else [run.card_id for run in reviews])
    edit_cards(change, [(card, {"awaits_reviewer": False}) for card in unreviewed], "card.review_passed_on")
    running = list(Run.objects.filter(agent=agent, ended_at=None).values_list("card", flat=True))
    rest = Card.objects.filter(id__in=running) | _pinned_to(agent)
    return count + len(reviews) + _take_from(change, agent, rest, requeue)


def take_pinned_cards(change: Change, agent: Agent, *, requeue: bool = False) -> int:
    """The part of `cancel_tasks` that can be long. It leaves the cards that are running."""
    idle = _pinned_to(agent).filter(offered=False, claimed_by=None)
    return _take_from(change, agent, locking.lock_for(change, idle), requeue)


def _pinned_to(agent: Agent) -> QuerySet[Card]:
    return Card.objects.filter(assignee=agent, pinned=True).exclude(status__in=HANDED_IN)


def _take_from(change: Change, agent: Agent, cards: QuerySet[Card], requeue: bool) -> int:
    def taken(card: Card) -> Fields:
        if requeue or card.hold:
            return {"assignee_id": None, "hold": card.hold, "hold_reason": card.hold_reason}
        return {"assignee_id": None, "hold": "drained", "hold_reason": f"The tasks of {agent.name} were cancelled."}

    action = "card.requeued" if requeue else "card.drained"
    return edit_cards(change, ((card, taken(card)) for card in each(cards)), action)


def _must_be_in_review(card: Card) -> None:
    if card.status != "in_review":
        raise Conflict("not_in_review", f"This card is {card.status}, not in_review.")
