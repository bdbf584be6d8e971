"""The overview: what is running, what waits, and what needs a person."""

from collections import Counter
from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from audit.models import Entry
from boards.access import Right
from boards.models import Board, Card, Run
from bus.models import OPEN, Question
from console import activity, chart, columns, needs
from console.columns import BRIEF
from console.owner import button, caller_of, may, visible, without_queueing, writing
from console.pages import live, page
from core.errors import Conflict
from dispatch_queue import attention, configuring, health, status
from dispatch_queue.models import Config
from dispatch_queue.scheduler import passes, snapshot

SHOWN = 8
_BUSIEST_FIRST = {"working": 0, "offered": 1, "waiting": 2}


@live
def overview(request: HttpRequest) -> TemplateResponse:
    owner_id = caller_of(request).owner_id
    config = Config.of(owner_id)
    boards: list[Any] = list(visible(request, Board).only("slug", "name").order_by("slug"))
    counts = columns.counts(owner_id, boards)
    for board in boards:
        board.counts = counts[board.pk]
    totals = sum(counts.values(), Counter[str]())
    agents = sorted(status.of_agents(owner_id), key=lambda one: _BUSIEST_FIRST.get(one["state"], len(_BUSIEST_FIRST)))
    steps = {"board": bool(boards), "agent": bool(agents), "cards": bool(totals.total())}
    has_started = visible(request, Run).filter(ended_at__isnull=False).exists() or totals["running"]
    is_set_up = boards and (has_started or (all(steps.values()) and config.enabled))
    return page(
        request,
        "home",
        title="Overview",
        config=config,
        steps=None if is_set_up or not may(request, Right.MANAGE) else steps,
        next_step=next((step for step, done in steps.items() if not done), "switch"),
        preview=None if config.enabled else _preview(owner_id),
        health=_health(),
        totals=totals,
        ready=Card.objects.filter(snapshot.ready(config, snapshot.boards(config))).count(),
        boards=sorted(boards, key=lambda board: not board.counts["running"]),
        agents=agents,
        needs=_needs(request, config),
        events=activity.describe(owner_id, visible(request, Entry).order_by("-id")[:12]),
    )


def _health() -> dict[str, bool | None]:
    """Workers and beat show themselves through the broker, so without it nothing is known of them."""
    parts = health.check()
    return {part: works if parts["broker"] or part in ("database", "broker") else None for part, works in parts.items()}


def _preview(owner_id: int) -> dict[str, Any]:
    try:
        with without_queueing():
            offers = passes.preview(owner_id)
    except Conflict:
        return {"busy": True}
    cards = Card.objects.only(*BRIEF).in_bulk([one.card_id for one in offers[:SHOWN]])
    shown = [(cards.get(one.card_id), one.agent_name) for one in offers[:SHOWN]]
    return {"count": len(offers), "shown": shown, "more": len(offers) - len(shown)}


def _needs(request: HttpRequest, config: Config) -> list[dict[str, Any]]:
    return [needs.with_cure(caller_of(request), item) for item in attention.needs_a_person(config)]


@live
def news(request: HttpRequest) -> TemplateResponse:
    """The sidebar's counts, and what a browser notification may announce."""
    owner_id = caller_of(request).owner_id
    config = Config.of(owner_id)
    items = _needs(request, config)
    asked = visible(request, Question).filter(OPEN).order_by("-asked_at")
    questions = [
        {
            "key": question_id,
            "text": f"{asker} asks {target} a question.",
            "url": reverse("admin:question", args=[question_id]),
        }
        for question_id, asker, target in asked.values_list("id", "from_project", "to_project")[: attention.MOST]
    ]
    told = [{part: item[part] for part in ("key", "text", "url")} for item in items]
    counts = {"Overview": needs.tally(items), "Messages": asked.count()}
    found = {"owner": owner_id, "enabled": config.enabled, "counts": counts, "items": [*told, *questions]}
    return TemplateResponse(request, "console/parts/news.html", {"news": found})


@require_safe
def throughput(request: HttpRequest) -> HttpResponse:
    owner_id, now = caller_of(request).owner_id, timezone.now()
    span = request.GET.get("span", "")
    if span not in chart.SPANS:
        earlier = visible(request, Run).filter(ended_at__lt=now - timedelta(hours=1))
        span = "day" if earlier.exists() else "hour"
    context = {"chart": chart.chart(owner_id, span, now), "span": span, "spans": chart.SPANS}
    return TemplateResponse(request, "console/parts/chart.html", context)


@button
def switch(request: HttpRequest) -> str:
    wanted = request.POST.get("enabled") == "on"
    with writing(request) as change:
        configuring.configure(change, enabled=wanted)
    return "Dispatch is on." if wanted else "Dispatch is off. Open offers were withdrawn; running cards go on."


@require_safe
def appearance(request: HttpRequest) -> HttpResponse:
    hues = {"Indigo": 275, "Blue": 250, "Teal": 200, "Green": 155, "Orange": 45, "Pink": 355, "Purple": 310}
    return page(request, "appearance", title="Settings", hues=hues)
