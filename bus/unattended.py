"""Questions that no session deals with: they become cards where a board allows it, and otherwise need a person."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from boards.models import WAITING, Card, Hold
from bus import framing
from bus.lifecycle import cards
from bus.models import Question
from core import sql
from core.change import Change
from dispatch_queue import attention

#: How long a connected session has to read a question before a card is made of it.
SESSION_WAIT = timedelta(seconds=20)
#: How long a question may go unread before it needs a person, and unanswered after it was read before it gets a card.
PICK_UP = timedelta(minutes=5)
#: How long a card may be parked on a question that nobody is working on before that needs a person.
PARKED_WAIT = timedelta(minutes=15)
_CARDS_PER_SWEEP = 200

_DUE = f"""
SELECT b.owner_id, q.id FROM boards_board b, LATERAL (
    SELECT id FROM bus_question WHERE target_id = b.id AND ended_at IS NULL AND answer_card = ''
    AND asked_at <= %(asked_by)s AND coalesce(taken_at <= %(taken_by)s, true)
    ORDER BY asked_at LIMIT {_CARDS_PER_SWEEP}) q
WHERE b.answers_questions AND coalesce(b.owner_id = %(owner)s::int, true)
"""


def owners_due(now: datetime) -> set[int]:
    return {row.owner_id for row in _due(now)}


def make_cards(change: Change, **_: Any) -> None:
    due = [row.id for row in _due(change.now, change.owner_id)]
    for question in Question.objects.filter(id__in=due).exclude(target__in=list(change.busy_boards)):
        cards.make_answer_card(change, question)


def _due(now: datetime, owner_id: int | None = None) -> list[Any]:
    return sql.rows(_DUE, owner=owner_id, asked_by=now - SESSION_WAIT, taken_by=now - PICK_UP)


def unanswered(owner_id: int, board_ids: list[int]) -> Iterator[attention.Item]:
    now = timezone.now()
    answering = Card.objects.filter(id=OuterRef("answer_card"), hold="")
    parked = Card.objects.filter(id=OuterRef("asking_card"), hold=Hold.QUESTION)
    unread = Q(answer_card="", taken_at=None, asked_at__lte=now - PICK_UP)
    passed_on = ~Q(answer_card="") & ~Exists(answering.filter(status__in=(*WAITING, "in_progress")))
    overdue = Q(parked=True, asked_at__lte=now - PARKED_WAIT) & ~Exists(answering.filter(status="in_progress"))
    found = Question.objects.filter(target__owner_id=owner_id, ended_at=None).annotate(parked=Exists(parked))
    found = found.filter(Q(parked=True, asker__in=board_ids) | Q(parked=False, target__in=board_ids))
    for one in found.filter(unread | passed_on | overdue).order_by("asked_at")[: attention.MOST]:
        who = "its agent could not answer" if one.answer_card else "nobody has answered"
        detail = f"'{one.from_project}' asks '{one.to_project}', and {who}: {framing.one_line(one.question)}"
        cure = f"Answer it: `dispatcher answer {one.id} TEXT`."
        board, card = (one.from_project, one.asking_card) if one.parked else (one.to_project, None)
        yield attention.Item("question", f"question:{one.id}", detail, board, card, cure=cure, cause="bus")
