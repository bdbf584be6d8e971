"""The overview: what is running, what waits, and what needs a person."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.text import Truncator
from django.views.decorators.http import require_safe

from agents import owners
from audit.models import Entry
from boards.models import Board, Card, Run, Status
from bus.models import OPEN, Question
from console import activity, chart, columns
from console.owner import button, caller_of, without_queueing, writing
from console.pages import live, page
from core.errors import Conflict
from dispatch_queue import attention, configuring, health, status
from dispatch_queue.models import Config
from dispatch_queue.scheduler import snapshot, triggers

SHOWN = 8
_BUSIEST_FIRST = {"working": 0, "offered": 1, "waiting": 2}
_ICONS = {
    "out_of_attempts": "error",
    "stalled": "pause_circle",
    "no_agent": "person_off",
    "agent_tripped": "bolt",
    "budget_spent": "savings",
    "link_at_limit": "sync_problem",
    "webhook_failing": "webhook",
}


@live
def overview(request: HttpRequest) -> TemplateResponse:
    owner_id = caller_of(request).owner_id
    config = Config.of(owner_id)
    boards: list[Any] = list(Board.objects.filter(owner_id=owner_id).only("slug", "name").order_by("slug"))
    counts = columns.counts(owner_id, boards)
    for board in boards:
        board.counts, board.total = counts[board.pk], counts[board.pk].total()
    totals = sum(counts.values(), Counter[str]())
    agents = sorted(status.of_agents(owner_id), key=lambda one: _BUSIEST_FIRST.get(one["state"], len(_BUSIEST_FIRST)))
    steps = {"board": bool(boards), "agent": bool(agents), "cards": bool(totals.total())}
    has_started = Run.objects.filter(owner_id=owner_id, ended_at__isnull=False).exists() or totals["running"]
    is_set_up = boards and (has_started or (all(steps.values()) and config.enabled))
    return page(
        request,
        "home",
        title="Overview",
        config=config,
        steps=None if is_set_up else steps,
        next_step=next((step for step, done in steps.items() if not done), "switch"),
        preview=None if config.enabled else _preview(owner_id),
        health=health.check(),
        totals=totals,
        ready=Card.objects.filter(snapshot.ready(config, snapshot.boards(config))).count(),
        boards=sorted(boards, key=lambda board: not board.counts["running"]),
        agents=agents,
        needs=_needs(config),
        happenings=activity.tell(owner_id, Entry.objects.filter(owner_id=owner_id).order_by("-id")[:12]),
    )


def _preview(owner_id: int) -> dict[str, Any]:
    try:
        with without_queueing():
            offers = triggers.preview(owner_id)
    except Conflict:
        return {"busy": True}
    cards = Card.objects.only("key", "title", "status", "hold").in_bulk([one.card_id for one in offers[:SHOWN]])
    shown = [(cards.get(one.card_id), one.agent_name) for one in offers[:SHOWN]]
    return {"count": len(offers), "shown": shown, "more": len(offers) - len(shown)}


def _needs(config: Config) -> list[dict[str, str]]:
    """The queue's troubles, then the work that waits for review."""
    needs = [
        {
            "key": one["key"],
            "icon": _ICONS.get(one["kind"], "warning"),
            "tone": "bad",
            "text": Truncator(one["detail"][:400]).chars(220),
            "url": _url_of(one),
        }
        for one in attention.needs_a_person(config)
    ]
    boards = list(Board.objects.filter(owner_id=config.owner_id).values_list("id", flat=True))
    in_review = Card.objects.filter(board__in=boards, status=Status.IN_REVIEW).only("key", "title", "last_run")
    for card in in_review.order_by("-updated_at")[: attention.MOST]:
        url, text = reverse("admin:card", args=[card.id]), f"'{card}' is ready for your review."
        needs.append(
            {
                "key": f"review:{card.id}:{card.last_run}",
                "icon": "rate_review",
                "tone": "review",
                "text": text,
                "url": url,
            }
        )
    return needs


def _url_of(trouble: dict[str, Any]) -> str:
    if trouble["kind"] == "link_at_limit":
        return reverse("admin:bus_link_changelist")
    for kind in ("card", "agent", "board"):
        if trouble[kind]:
            return reverse(f"admin:{kind}", args=[trouble[kind]])
    return reverse("admin:dispatch_queue_config_changelist")


@live
def pulse(request: HttpRequest) -> TemplateResponse:
    """The sidebar's counts, and what a browser notification may announce."""
    owner_id = caller_of(request).owner_id
    config = Config.of(owner_id)
    needs = _needs(config)
    asked = Question.objects.filter(OPEN, owner_id=owner_id).order_by("-asked_at")
    questions = [
        {
            "key": question_id,
            "text": f"{asker} asks {target} a question.",
            "url": reverse("admin:question", args=[question_id]),
        }
        for question_id, asker, target in asked.values_list("id", "from_project", "to_project")[: attention.MOST]
    ]
    news = {"owner": owner_id, "enabled": config.enabled, "needs": needs, "questions": questions}
    return TemplateResponse(request, "console/parts/pulse.html", {"news": news})


@require_safe
def throughput(request: HttpRequest) -> HttpResponse:
    owner_id, now = caller_of(request).owner_id, timezone.now()
    span = request.GET.get("span", "")
    if span not in chart.SPANS:
        earlier = Run.objects.filter(owner_id=owner_id, ended_at__lt=now - timedelta(hours=1))
        span = "day" if earlier.exists() else "hour"
    context = {"chart": chart.chart(owner_id, span, now), "span": span, "spans": chart.SPANS}
    return TemplateResponse(request, "console/parts/chart.html", context)


@button
def switch(request: HttpRequest) -> str:
    wanted = request.POST.get("enabled") == "on"
    with writing(request) as change:
        configuring.configure(change, enabled=wanted)
    return "Dispatch is on." if wanted else "Dispatch is off. Open offers were withdrawn; running cards go on."


@button
def rotate_token(request: HttpRequest) -> HttpResponse:
    with writing(request) as change:
        token = owners.rotate_owner_token(change)
    onward = reverse("admin:agents_token_changelist")
    return page(request, "secrets", title="Your new API token", secrets={"API token": token}, onward=onward)


@require_safe
def appearance(request: HttpRequest) -> HttpResponse:
    hues = {"Indigo": 275, "Blue": 250, "Teal": 200, "Green": 155, "Orange": 45, "Pink": 355, "Purple": 310}
    return page(request, "appearance", title="Settings", hues=hues)
