"""A question is asked, and then ends in one of three ways: answered, closed or expired."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q

from agents.tokens import digest
from boards.models import Board
from bus import framing, keys
from bus.identity import Speaker
from bus.lifecycle import cards
from bus.models import LIMIT_WINDOW, OPEN, QUESTION_LIFE, Question, Status, heard_lately
from core import limits, sql
from core.change import DISPATCHER, Change
from core.errors import Conflict, Invalid, NotFound, Refusal, TooLarge, TooMany
from core.ids import new_id
from dispatch_queue import tasks

_EXPIRED_PER_SWEEP = 2000
_CUT = " [The rest was cut.]"

#: The links of `%(board)s`, each with the board at its far end as `b` and that board's project as `p`.
LINKED = """
(SELECT *, second_id AS far FROM bus_link WHERE first_id = %(board)s::bigint
 UNION ALL SELECT *, first_id FROM bus_link WHERE second_id = %(board)s::bigint) l
JOIN boards_board b ON b.id = l.far LEFT JOIN bus_project p ON p.board_id = b.id
"""
_TARGETS = f"""
SELECT b.id, b.slug, b.answers_questions, p.last_seen, l.id AS link_id, l.daily_limit, l.window_ends_at,
       l.asked_in_window, q.id AS same_id, q.expires_at AS same_expires_at
FROM {LINKED} LEFT JOIN bus_question q ON q.digest = %(digest)s AND q.target_id = b.id
WHERE b.slug = %(name)s OR lower(%(name)s) IN (lower(b.slug), lower(b.name))
"""
_ASK = """
WITH counted AS (
    UPDATE bus_link SET asked_in_window = %(asked)s::int, window_ends_at = %(window_ends)s WHERE id = %(link)s::bigint
)
INSERT INTO bus_question (id, owner_id, asker_id, target_id, from_project, to_project, question, digest, status,
                          asked_at, expires_at, awaited_until, asking_card)
VALUES (%(id)s, %(owner)s::int, %(asker)s::bigint, %(target)s::bigint, %(from_project)s, %(to_project)s, %(text)s,
        %(digest)s, 'pending', %(now)s, %(expires)s, %(awaited)s, %(card)s)
"""
_AWAIT = """
UPDATE bus_question SET awaited_until = greatest(awaited_until, %(awaited)s), parked_run = '' WHERE id = %(id)s
"""
_FIND = """
SELECT id, owner_id, target_id, status, expires_at, answered_by, answer = %(text)s AS same_answer
FROM bus_question WHERE id = %(id)s
"""
_DUE = f"""
SELECT id FROM bus_question WHERE status = 'pending' AND expires_at <= %(now)s AND owner_id + 0 = %(owner)s::int
ORDER BY expires_at LIMIT {_EXPIRED_PER_SWEEP}
"""
_END = """
UPDATE bus_question SET status = %(status)s, ended_at = %(now)s, answer = %(answer)s, answered_by = %(by)s,
    reason = %(reason)s, digest = NULL
WHERE id = ANY(%(ids)s::text[]) RETURNING id, asker_id, from_project, to_project, asking_card, parked_run, answer_card
"""


@dataclass(frozen=True, slots=True)
class Asked:
    id: str
    #: Whether the target has been heard from lately, so that waiting is worth it.
    connected: bool
    #: Whether the asker's card will wait for the outcome.
    parks: bool = False


def ask(change: Change, asker: Board | Speaker, project: str, text: str, wait: float = 0) -> Asked:
    """Asks the linked project of that slug or name. An open question with the same text is not asked twice."""
    _check_text("question", text)
    asker_id = asker.board_id if isinstance(asker, Speaker) else asker.pk
    card_id = cards.begin_asking(asker) if isinstance(asker, Speaker) and asker.run else ""
    hashed = digest(f"{asker_id}{card_id} {text.strip()}")
    target = _find_target(asker_id, project, hashed)
    connected = heard_lately(target.last_seen, change.now)
    awaited = change.now + timedelta(seconds=wait if connected else 0)
    if target.same_id and target.same_expires_at > change.now:
        if awaited > change.now or card_id:
            sql.execute(_AWAIT, id=target.same_id, awaited=awaited)
        return Asked(target.same_id, connected, bool(card_id))
    if target.same_id:
        _expire(change, [target.same_id])

    question_id = new_id("qst")
    sql.execute(
        _ASK,
        **_count_against_limit(change, asker.slug, target),
        id=question_id,
        owner=change.owner_id,
        asker=asker_id,
        target=target.id,
        from_project=asker.slug,
        to_project=target.slug,
        text=text,
        digest=hashed,
        now=change.now,
        expires=change.now + QUESTION_LIFE,
        awaited=awaited,
        card=card_id,
    )
    change.record("question.asked", {"question": question_id, "to": target.slug}, board=asker.slug)
    change.wake_keys.add(keys.project(target.id))
    if target.answers_questions and not connected:
        cards.make_answer_card(change, Question.objects.get(id=question_id))
    return Asked(question_id, connected, bool(card_id))


def answer(change: Change, question_id: str, text: str, *, target_id: int | None = None) -> None:
    """The first answer wins. A project (`target_id`) answers only what it was asked; a person answers any."""
    _check_text("answer", text)
    found = _find(change, question_id, text, target_id)
    is_repeat = found.same_answer and found.answered_by == change.actor
    if not is_repeat:
        _refuse_unless_open(change, found)
        _end(change, [found.id], Status.ANSWERED, text=text)


def answer_from_card(change: Change, card_id: str, text: str, **_: Any) -> None:
    """The result of the card that was made of a question is its answer, unless one came first."""
    question = Question.objects.filter(OPEN, answer_card__gt="", answer_card=card_id).only("id").first()
    if question and text.strip():
        cut = text if len(text) <= limits.BUS_TEXT else text[: limits.BUS_TEXT - len(_CUT)] + _CUT
        _end(change, [question.id], Status.ANSWERED, text=cut)
    else:
        change.needs_a_person = True


def close(change: Change, question_id: str) -> None:
    """A person ends a question without answering it."""
    found = _find(change, question_id)
    if found.status != Status.CLOSED:
        _refuse_unless_open(change, found)
        _end(change, [found.id], Status.CLOSED, reason="A person closed this question.")


def close_where(change: Change, which: Q, reason: str) -> None:
    ids = list(Question.objects.filter(OPEN, which).values_list("id", flat=True))
    _end(change, ids, Status.CLOSED, reason=reason)


def expire_due(change: Change) -> None:
    _expire(change, [row.id for row in sql.rows(_DUE, owner=change.owner_id, now=change.now)])


def _expire(change: Change, ids: list[str]) -> None:
    _end(change, ids, Status.EXPIRED, reason="Nobody answered within 24 hours.")


def _end(change: Change, ids: list[str], status: Status, *, text: str = "", reason: str = "") -> None:
    if not ids:
        return
    actor = DISPATCHER if status == Status.EXPIRED else change.actor
    by = actor if status == Status.ANSWERED else ""
    questions = sql.rows(_END, ids=ids, status=status.value, now=change.now, answer=text, by=by, reason=reason)
    for ended in questions:
        changes = {"question": ended.id, "from": ended.from_project}
        change.record(f"question.{status.value}", changes, board=ended.to_project, actor=actor)
        change.wake_keys.update((keys.question(ended.id), keys.project(ended.asker_id)))
    cards.cancel_answer_cards(change, [ended.answer_card for ended in questions if ended.answer_card])
    for card_id, run_id in {(ended.asking_card, ended.parked_run) for ended in questions if ended.parked_run}:
        cards.resume_if_answered(change, card_id, run_id)


def _check_text(what: str, text: str) -> None:
    if len(text) > limits.BUS_TEXT:
        raise TooLarge(f"The {what} has {len(text):,} characters, and the limit is {limits.BUS_TEXT:,}.")
    if not text.strip():
        raise Invalid(f"The {what} is empty.")
    if "\0" in text:
        raise Invalid(f"The {what} has a NUL character.")


def _find_target(asker_id: int, name: str, hashed: str) -> Any:
    name = name.strip()
    found = sql.rows(_TARGETS, board=asker_id, name=name, digest=hashed)
    found = [target for target in found if target.slug == name] or found
    if not found:
        # Only linked boards were looked at, so this says nothing about which others exist.
        raise Refusal("not_linked", "No linked project has that id or name. Only a person can link projects.")
    if len(found) > 1:
        slugs = ", ".join(sorted(target.slug for target in found))
        raise Invalid(f"Several linked projects have that name. Use one of these ids: {slugs}.", "ambiguous")
    return found[0]


def _count_against_limit(change: Change, asker_slug: str, target: Any) -> dict[str, Any]:
    asked, window_ends = target.asked_in_window + 1, target.window_ends_at
    if window_ends <= change.now:
        asked, window_ends = 1, change.now + LIMIT_WINDOW
    if asked > target.daily_limit:
        raise TooMany(
            "rate_limited",
            f"This link has reached its limit of {target.daily_limit:,} questions a day, and its owner has been told. "
            f"Do not ask again before {window_ends:%Y-%m-%d %H:%M} UTC.",
            retry_after=int((window_ends - change.now).total_seconds()) + 1,
        )
    if asked == target.daily_limit:
        change.record("link.limit_reached", {"boards": [asker_slug, target.slug], "limit": asked}, board=asker_slug)
        # A sweep sends the owner's notices, and none may be due while dispatch is off.
        transaction.on_commit(partial(tasks.queue_once, tasks.sweep, change.owner_id))
    return {"link": target.link_id, "asked": asked, "window_ends": window_ends}


def _find(change: Change, question_id: str, text: str = "", target_id: int | None = None) -> Any:
    found = sql.row(_FIND, id=question_id.strip(), text=text)
    if found is None or found.owner_id != change.owner_id or target_id not in (None, found.target_id):
        raise NotFound(f"question '{framing.one_line(question_id)}' for you")
    return found


def _refuse_unless_open(change: Change, found: Any) -> None:
    if found.status == Status.ANSWERED:
        raise Conflict("already_answered", "This question has an answer already, and the first answer stands.")
    if found.status == Status.CLOSED:
        raise Conflict("closed", "This question was closed.")
    if found.status == Status.EXPIRED or found.expires_at <= change.now:
        raise Conflict("expired", "This question has expired.")
