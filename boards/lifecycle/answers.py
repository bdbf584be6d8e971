"""Answers to questions, and the cards through which agents give them: a manager's, or a linked project's."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.dispatch import Signal

from agents.models import Agent
from boards import fields
from boards.lifecycle import cards
from boards.lifecycle.reports import Report
from boards.models import Board, Card, Hold, Kind, Outcome, Run
from core import limits, sql
from core.change import Change
from core.errors import Conflict

#: How long an escalated question waits for the manager to take it up.
MANAGER_WAIT = timedelta(minutes=15)
#: Sent with `change`, `card_id` and `text` when a card has been completed with its answer.
answered = Signal()

#: Matches the cards of escalated questions that are due to go on to a person.
TOO_LATE = "answer_by <= %(now)s AND (status <> 'in_progress' OR claimed_by_id IS NULL)"
_TOO_LATE = f"SELECT id FROM boards_card WHERE {TOO_LATE} AND owner_id + 0 = %(owner)s::int LIMIT 500"


def answer(change: Change, card: Card, text: str) -> None:
    """Lifts the hold. The next claim has the answer, and goes to the agent that asked if that one is free."""
    if card.hold != Hold.QUESTION:
        raise Conflict("no_question", "This card has no open question.")
    asked = card.runs.filter(kind=Kind.WORK, outcome=Outcome.ASKED, answer="").order_by("started_at").last()
    if asked:
        Run.objects.filter(id=asked.id).update(answer=text)
    else:
        # An imported card brings its question, but not the run that asked it.
        cards.comment(change, card, f"{card.hold_reason}\n\n{text}")
    lifted = {"hold": "", "hold_reason": "", "returns_to": asked and asked.agent_id}
    cards.edit_cards(change, [(card, lifted)], "card.answered")


def make_card(change: Change, board: Board, title: str, body: str, **values: Any) -> Card:
    """A card whose result is an answer. Somebody is waiting for it, so it is urgent."""
    urgent, title = fields.PRIORITY_WORDS["urgent"], title[: limits.TITLE]
    card = Card(kind=Kind.ANSWER, title=title, body=body, labels=["claimable"], priority=urgent, position=0, **values)
    cards.create_for_agents(change, board, [card])
    return card


def escalate(change: Change, card: Card, report: Report) -> str:
    """Puts the question to the agent's manager, and returns that one's name. Empty if none could take it now."""
    manager = Agent.objects.filter(reports=report.agent.agent_id, grants__board=card.board_id).first()
    if not manager or manager.is_away(change.now):
        return ""
    body = f"{report.agent.name}, who reports to you, is working on '{card}' and asks:\n\n{report.text}"
    title = f"Answer {report.agent.name} about '{card}'"
    make_card(change, card.board, title, body, parent=card, assignee=manager, answer_by=change.now + MANAGER_WAIT)
    return manager.name


def deliver(change: Change, report: Report, text: str) -> None:
    """Takes a completed card's answer to whoever asked. Without one, the question goes on to a person."""
    card = Card.objects.select_related("parent").get(id=report.card_id)
    Card.objects.filter(id=card.id).update(answer_by=None)
    with _acting_as(change, report.agent.actor):
        if not (card.answer_by and card.parent and card.parent.asked_of):
            answered.send(Card, change=change, card_id=card.id, text=text)
        elif text.strip():
            answer(change, card.parent, text)
        else:
            cards.edit_cards(change, [(card.parent, {"asked_of": ""})])


def pass_on(change: Change, card: Card) -> None:
    """Gives up on an agent's answer. The question stays open, and now needs a person."""
    cards.edit_cards(change, [(card, {"status": "cancelled"})], "card.passed_on")
    change.needs_a_person = True


def pass_on_late(change: Change) -> None:
    late = [row.id for row in sql.rows(_TOO_LATE, owner=change.owner_id, now=change.now)]
    for card in Card.objects.filter(id__in=late).exclude(board__in=list(change.busy_boards)):
        pass_on(change, card)


@contextmanager
def _acting_as(change: Change, actor: str) -> Iterator[None]:
    """One change serves many agents' results, but an answer is given in the name of one."""
    before, change.actor = change.actor, actor
    try:
        yield
    finally:
        change.actor = before
