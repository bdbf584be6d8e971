"""What a person can do to one card."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from boards import access
from boards.access import Right
from boards.lifecycle import answers, cards, operator_actions
from boards.models import Card
from console import assigning, reviewing
from console.forms.cards import AnswerForm, CommentForm, NoteForm
from console.owner import button, caller_of, cleaned, writing
from core.change import Change
from core.errors import Conflict, Invalid


def _hold(change: Change, card: Card, posted: QueryDict) -> str:
    if not operator_actions.hold(change, [card], cleaned(NoteForm(posted))["reason"], replace_reason=True):
        raise Conflict("not_held", "This card is finished or held already.")
    return "Held. No agent gets it until you resume it."


def _resume(change: Change, card: Card, posted: QueryDict) -> str:
    return "Resumed." if operator_actions.resume(change, [card]) else "It was not held."


def _rerun(change: Change, card: Card, posted: QueryDict) -> str:
    operator_actions.rerun(change, [card])
    return "It starts afresh."


def _make_claimable(change: Change, card: Card, posted: QueryDict) -> str:
    operator_actions.edit_alike(change, [card], {}, ["claimable"])
    return "Dispatch may now offer it."


def _reassign(change: Change, card: Card, posted: QueryDict) -> str:
    agent = access.find_agent(change.owner_id, name) if (name := posted.get("agent")) else None
    holder = card.assignee if assigning.is_taken(card) else None
    if agent and holder and agent != holder and posted.get("holder") != holder.name:
        raise Conflict("taken", f"{holder} has taken it meanwhile. Reassign it again to stop that run.")
    cards.edit_card(change, card, **assigning.without_stopping(card, {"assignee_id": agent and agent.pk}))
    if agent is None:
        return (
            f"{holder} keeps it for this run, and then any agent may take it." if holder else "Any agent may take it."
        )
    stopped = f" {holder} is told to stop." if holder and holder != agent else ""
    has_grant = agent.grants.filter(board=card.board_id).exists()
    return f"Only {agent} may take it now{'' if has_grant else ', but it has no grant on this board yet'}.{stopped}"


def _must_be_the_run_shown(card: Card, posted: QueryDict) -> None:
    if card.status == "in_review" and posted.get("run", card.last_run) != card.last_run:
        raise Conflict("newer_result", "A newer result has come in. Read it first.")


def _approve(change: Change, card: Card, posted: QueryDict) -> str:
    _must_be_the_run_shown(card, posted)
    operator_actions.approve(change, card)
    return f"Approved {card}."


def _reject(change: Change, card: Card, posted: QueryDict) -> str:
    _must_be_the_run_shown(card, posted)
    parts = filter(None, map(str.strip, [posted.get("reason", ""), *posted.getlist("note")]))
    if not (reason := cleaned(NoteForm({"reason": "\n\n".join(parts)}))["reason"]):
        raise Invalid("Say what is wrong, so that the agent can put it right.")
    operator_actions.reject(change, card, reason)
    return f"Sent {card} back with your note."


def _answer(change: Change, card: Card, posted: QueryDict) -> str:
    asked_in = reviewing.asked_in(card)
    if asked_in and posted.get("run", asked_in) != asked_in:
        raise Conflict("newer_question", "That question has been answered, and the agent has asked another.")
    answers.answer(change, card, cleaned(AnswerForm(posted))["answer"])
    return f"Answered. {card} goes on."


def _comment(change: Change, card: Card, posted: QueryDict) -> str:
    cards.comment(change, card, cleaned(CommentForm(posted))["comment"])
    return "Comment added."


_VERBS: dict[str, Callable[[Change, Card, Any], str]] = {
    "hold": _hold,
    "resume": _resume,
    "rerun": _rerun,
    "claimable": _make_claimable,
    "reassign": _reassign,
    "approve": _approve,
    "reject": _reject,
    "answer": _answer,
    "comment": _comment,
}
_REVIEWING = ("approve", "reject", "answer", "comment")


@button
def act(request: HttpRequest, card_id: str, verb: str) -> str | HttpResponse:
    if verb not in _VERBS:
        raise Http404
    with writing(request, Right.REVIEW if verb in _REVIEWING else Right.MANAGE) as change:
        card = access.find_card(caller_of(request), card_id)
        onward = reviewing.after(card) if verb in ("approve", "reject") else ""
        words = _VERBS[verb](change, card, request.POST)
    if not onward:
        return words
    messages.success(request, words)
    return redirect(onward)
