"""One card: what it says, what came of it, and a person's say over it."""

from collections.abc import Callable
from typing import Any

from django.http import Http404, HttpRequest, QueryDict
from django.template.response import TemplateResponse

from agents.models import Agent
from audit.models import Entry
from boards import access
from boards.lifecycle import cards, operator_actions
from boards.models import CLOSED, WAITING, Card
from console import activity
from console.forms.cards import CommentForm, NoteForm
from console.owner import button, caller_of, cleaned, writing
from console.pages import live, page
from core.change import Change
from core.errors import Conflict, Invalid
from dispatch_queue.scheduler import explain

SHOWN = 30


@live
def detail(request: HttpRequest, card_id: str) -> TemplateResponse:
    card = access.find_card(caller_of(request), card_id)
    agents = dict(Agent.objects.filter(owner_id=card.owner_id).order_by("name").values_list("id", "name"))
    related = Card.objects.only("key", "title", "status", "hold").order_by("position")
    entries = Entry.objects.filter(owner_id=card.owner_id, card=card.id).order_by("-id")
    comments = list(card.comments.order_by("-id")[: SHOWN + 1])
    return page(
        request,
        "card",
        title=card.title,
        card=card,
        board=card.board,
        is_waiting=card.status in WAITING,
        is_closed=card.status in CLOSED,
        reasons=explain.reasons_for(card.owner_id, [card])[card.id] if card.status in WAITING else [],
        agents=agents.values(),
        assignee=agents.get(card.assignee_id or 0),
        runs=card.runs.order_by("-started_at")[:SHOWN],
        comments=comments[:SHOWN][::-1],
        has_older_comments=len(comments) > SHOWN,
        blockers=related.filter(dependents__card=card)[:SHOWN],
        dependents=related.filter(dependencies__blocker=card)[:SHOWN],
        happenings=activity.tell(card.owner_id, entries[:SHOWN]),
    )


def _hold(change: Change, card: Card, said: QueryDict) -> str:
    if not operator_actions.hold(change, [card], cleaned(NoteForm(said))["reason"]):
        raise Conflict("not_held", "This card is finished or held already.")
    return "Held. No agent gets it until you resume it."


def _resume(change: Change, card: Card, said: QueryDict) -> str:
    return "Resumed." if operator_actions.resume(change, [card]) else "It was not held."


def _rerun(change: Change, card: Card, said: QueryDict) -> str:
    operator_actions.rerun(change, [card])
    return "It starts afresh."


def _make_claimable(change: Change, card: Card, said: QueryDict) -> str:
    operator_actions.edit_alike(change, [card], {}, ["claimable"])
    return "Dispatch may now offer it."


def _reassign(change: Change, card: Card, said: QueryDict) -> str:
    agent = access.find_agent(change.owner_id, name) if (name := said.get("agent")) else None
    cards.edit_card(change, card, assignee_id=agent and agent.pk)
    return f"Only {agent} may take it now." if agent else "Any agent may take it now."


def _must_be_the_run_shown(card: Card, said: QueryDict) -> None:
    if card.status == "in_review" and said.get("run", card.last_run) != card.last_run:
        raise Conflict("newer_result", "A newer result has come in. Read it first.")


def _approve(change: Change, card: Card, said: QueryDict) -> str:
    _must_be_the_run_shown(card, said)
    operator_actions.approve(change, card)
    return "Approved."


def _reject(change: Change, card: Card, said: QueryDict) -> str:
    _must_be_the_run_shown(card, said)
    if not (reason := cleaned(NoteForm(said))["reason"]):
        raise Invalid("Say what is wrong, so that the agent can put it right.")
    operator_actions.reject(change, card, reason)
    return "Sent back with your note."


def _comment(change: Change, card: Card, said: QueryDict) -> str:
    cards.comment(change, card, cleaned(CommentForm(said))["comment"])
    return "Comment added."


_VERBS: dict[str, Callable[[Change, Card, Any], str]] = {
    "hold": _hold,
    "resume": _resume,
    "rerun": _rerun,
    "claimable": _make_claimable,
    "reassign": _reassign,
    "approve": _approve,
    "reject": _reject,
    "comment": _comment,
}


@button
def act(request: HttpRequest, card_id: str, verb: str) -> str:
    if verb not in _VERBS:
        raise Http404
    with writing(request) as change:
        return _VERBS[verb](change, access.find_card(caller_of(request), card_id), request.POST)
