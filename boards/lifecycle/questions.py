"""An agent's question to a person. It parks the card, frees the agent, and costs no attempt."""

from boards.lifecycle import cards, runs
from boards.lifecycle.reports import Report
from boards.models import Card, Hold, Outcome, Run
from core import limits
from core.change import Change
from core.errors import Conflict


def ask(change: Change, report: Report) -> None:
    if not runs.end_own(change, report, Outcome.ASKED):
        return
    card = Card.objects.get(id=report.card_id)
    if card.questions >= limits.QUESTIONS_PER_CARD:
        detail = f"A card may ask {limits.QUESTIONS_PER_CARD} questions. Decide for yourself, or fail the card."
        raise Conflict("too_many_questions", detail)
    held = {"hold": Hold.QUESTION, "hold_reason": report.text, "questions": card.questions + 1}
    cards.edit_cards(change, [(card, held)], "card.held")
    change.needs_a_person = True


def answer(change: Change, card: Card, text: str) -> None:
    """Lifts the hold. The next claim has the answer, and goes to the agent that asked if that one is free."""
    if card.hold != Hold.QUESTION:
        raise Conflict("no_question", "This card has no open question.")
    asked = Run.objects.filter(card=card, outcome=Outcome.ASKED, answer="").order_by("started_at").last()
    if asked:
        Run.objects.filter(id=asked.id).update(answer=text)
    else:
        # An imported card brings its question, but not the run that asked it.
        cards.comment(change, card, f"{card.hold_reason}\n\n{text}")
    lifted = {"hold": "", "hold_reason": "", "returns_to": asked and asked.agent_id}
    cards.edit_cards(change, [(card, lifted)], "card.answered")
