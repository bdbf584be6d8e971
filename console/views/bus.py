"""The question inbox and the bus map."""

from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.utils import timezone

from boards import access
from boards.access import Right
from bus import lifecycle
from bus.models import OPEN, Question
from console.bus_map import draw
from console.owner import button, caller_of, visible, writing
from console.pages import live, page

SHOWN = 25


@live
def inbox(request: HttpRequest) -> TemplateResponse:
    questions = visible(request, Question)
    waiting = list(questions.filter(OPEN).order_by("asked_at")[: SHOWN + 1])
    ended = questions.exclude(OPEN).order_by("-asked_at")[:10]
    return page(
        request, "messages", title="Messages", waiting=waiting[:SHOWN], has_more=len(waiting) > SHOWN, ended=ended
    )


@live
def question(request: HttpRequest, question_id: str) -> TemplateResponse:
    found = get_object_or_404(visible(request, Question), id=question_id)
    return page(request, "question", title=f"{found.from_project} asks {found.to_project}", question=found)


@button
def settle(request: HttpRequest, question_id: str, verb: str) -> str:
    with writing(request, Right.REVIEW if verb == "answer" else Right.MANAGE) as change:
        if verb == "answer":
            lifecycle.answer(change, question_id, request.POST.get("answer", "").replace("\r\n", "\n"))
            return "Your answer is on its way."
        if verb == "close":
            lifecycle.close(change, question_id)
            return "The question is closed."
    raise Http404


@live
def bus_map(request: HttpRequest) -> TemplateResponse:
    return page(request, "map", title="Bus map", **draw(caller_of(request), timezone.now()))


@button
def link(request: HttpRequest) -> str:
    with writing(request) as change:
        one, other = (access.find_board(caller_of(request), request.POST.get(end, "")) for end in ("one", "other"))
        return f"Linked {lifecycle.link(change, one, other)}."
