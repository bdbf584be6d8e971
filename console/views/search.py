"""What the command palette finds."""

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.views.decorators.http import require_safe
from unfold.dataclasses import SearchResult

from agents.models import Agent
from boards.models import Board, Card
from console import navigation
from console.admin.cards import matching
from console.owner import caller_of
from console.templatetags.console import state_name

EACH = 8


@require_safe
def search(request: HttpRequest) -> HttpResponse:
    owner_id, text = caller_of(request).owner_id, request.GET.get("s", "").strip()
    if not text:
        return HttpResponse()
    boards = Board.objects.filter(Q(slug__icontains=text) | Q(name__icontains=text), owner_id=owner_id).order_by("slug")
    agents = Agent.objects.filter(owner_id=owner_id, name__icontains=text).order_by("name")
    cards = (
        Card.objects.filter(matching(text), owner_id=owner_id)
        .order_by("-created_at")
        .only("key", "title", "status", "hold")
    )
    results = [
        SearchResult(tab.title, section.title, tab.url, section.icon)
        for section in navigation.SECTIONS
        for tab in navigation.tabs_of(section, request)
        if text.lower() in f"{section.title} {tab.title}".lower()
    ]
    results += [
        SearchResult(str(one), "Board", reverse("admin:board", args=[one.slug]), "view_kanban") for one in boards[:EACH]
    ]
    results += [
        SearchResult(one.name, "Agent", reverse("admin:agent", args=[one.name]), "smart_toy") for one in agents[:EACH]
    ]
    results += [
        SearchResult(str(one), state_name(one), reverse("admin:card", args=[one.id]), "view_agenda")
        for one in cards[:EACH]
    ]
    return TemplateResponse(request, "console/parts/found.html", {"results": results})
