"""Where questions meet cards: the card that waits for an answer, and the card that is made to give one."""

from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet

from boards.lifecycle import answers, cards, questions
from boards.lifecycle.reports import Report
from boards.models import HANDED_IN, Card, Hold, Kind, Run
from bus import framing
from bus.identity import Speaker
from bus.models import Question, Status
from core.change import Change
from core.errors import Conflict


def begin_asking(speaker: Speaker) -> str:
    """Refuses a run that may not ask. Returns the card that is to wait for the answer: a review has none."""
    # A claim that was taken up again after its lease ran out is a new run, which the agent's client does not know of.
    its_agent = Run.objects.filter(id=speaker.run).values("agent")
    live = Run.objects.filter(card=speaker.card, agent__in=its_agent, ended_at=None, claimed_at__isnull=False).first()
    if live is None:
        raise Conflict("run_ended", "The run that makes this call is not a live claim.")
    if live.kind == Kind.ANSWER:
        raise Conflict("may_not_ask", "A run that answers a question may not ask one. Answer with what you know.")
    if live.kind == Kind.REVIEW:
        return ""
    questions.refuse_past_the_limit(Card.objects.only("questions").get(id=speaker.card))
    Card.objects.filter(id=speaker.card, used_bus=False).update(used_bus=True)
    return speaker.card


def count_awaited(card_id: str, **_: Any) -> int:
    return _of_card(card_id).filter(parked_run="", reported_at=None).count()


def park(change: Change, report: Report, **_: Any) -> bool:
    """Has the card wait for the outcomes that it has not been given. True also if this run did so before."""
    asked = list(_of_card(report.card_id).filter(parked_run__in=("", report.run_id)).order_by("asked_at"))
    awaited = [question for question in asked if question.parked_run or not question.reported_at]
    if not awaited or not Run.objects.filter(id=report.run_id, kind=Kind.WORK).exists():
        return False
    projects = ", ".join(dict.fromkeys(question.to_project for question in awaited))
    questions.park(change, report, "\n\n".join(question.question for question in awaited), projects)
    Question.objects.filter(id__in=[question.id for question in awaited]).update(parked_run=report.run_id)
    resume_if_answered(change, report.card_id, report.run_id)
    return True


def resume_if_answered(change: Change, card_id: str, run_id: str) -> None:
    """Once all that the run waits for has ended, its card goes on, unless a person has moved it on already."""
    asked = _of_card(card_id).filter(parked_run=run_id)
    if asked.filter(ended_at=None).exists():
        return
    asked.filter(reported_at=None).update(reported_at=change.now)
    card = Card.objects.filter(id=card_id, hold=Hold.QUESTION).first()
    if card and card.runs.exclude(claimed_at=None).latest("started_at").id == run_id:
        answers.answer(change, card, "\n\n".join(map(_outcome, asked.order_by("asked_at"))))


def make_answer_card(change: Change, question: Question) -> None:
    asker = question.from_project
    body = f"The linked project '{asker}' asks this. Your result is the answer.\n\n{framing.fenced(question.question)}"
    if question.target:
        question.answer_card = answers.make_card(change, question.target, f"Answer a question from {asker}", body).id
        question.save(update_fields=["answer_card"])


def cancel_answer_cards(change: Change, card_ids: Collection[str]) -> None:
    unneeded = Card.objects.filter(id__in=card_ids).exclude(status__in=HANDED_IN)
    cards.edit_cards(change, [(card, {"status": "cancelled"}) for card in unneeded])


def _of_card(card_id: str) -> QuerySet[Question]:
    # The first condition is the index's own.
    return Question.objects.filter(asking_card__gt="", asking_card=card_id)


def _outcome(question: Question) -> str:
    if question.status == Status.ANSWERED:
        return f"{question.to_project} answers:\n{framing.fenced(question.answer)}"
    return f"No answer came from {question.to_project}. {question.reason}"
