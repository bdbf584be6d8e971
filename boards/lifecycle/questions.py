"""An agent's question. It parks the card, frees the agent, and costs no attempt."""

from dataclasses import replace

from boards.lifecycle import answers, cards, reviews, runs
from boards.lifecycle.reports import Report
from boards.models import Card, Hold, Kind, Outcome, Run
from core import limits
from core.change import Change
from core.errors import Conflict


def ask(change: Change, report: Report) -> None:
    """It goes to the agent's manager if it has one. Otherwise, and from a review or an answer, it goes to a person."""
    if not runs.end_own(change, report, Outcome.ASKED):
        return
    card = Card.objects.get(id=report.card_id)
    if card.awaits_reviewer:
        reviews.pass_to_person(change, card, f"{report.agent.name}, its reviewer, asks: {report.text}")
    elif card.kind == Kind.ANSWER:
        answers.pass_on(change, card)
    else:
        refuse_past_the_limit(card)
        manager = answers.escalate(change, card, report)
        _hold(change, card, report.text, manager)
        change.needs_a_person |= not manager


def park(change: Change, report: Report, question: str, projects: str) -> None:
    """Ends a run to wait for linked projects. What the agent had to say is kept for the next one."""
    if runs.end_own(change, replace(report, text=question), Outcome.ASKED):
        Run.objects.filter(id=report.run_id).update(result=report.text, project=projects)
        _hold(change, Card.objects.get(id=report.card_id), question, projects)


def refuse_past_the_limit(card: Card) -> None:
    if card.questions >= limits.QUESTIONS_PER_CARD:
        detail = f"A card may ask {limits.QUESTIONS_PER_CARD} questions. Decide for yourself, or fail the card."
        raise Conflict("too_many_questions", detail)


def _hold(change: Change, card: Card, question: str, asked_of: str) -> None:
    held = {"hold": Hold.QUESTION, "hold_reason": question, "questions": card.questions + 1, "asked_of": asked_of}
    cards.edit_cards(change, [(card, held)], "card.held")
