"""What the command palette finds."""

from typing import NamedTuple

from django.db.models import Q
from django.db.models.functions import Length
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.views.decorators.http import require_safe

from agents.models import Agent
from boards.models import Board, Card
from console import card_search, navigation
from console.columns import BRIEF
from console.owner import visible
from console.templatetags.console import state_name

EACH = 8


class Result(NamedTuple):
    title: str
    kind: str
    url: str
    icon: str
    #: The name, key or id by which it would be an exact match.
    names: tuple[str, ...]


@require_safe
def search(request: HttpRequest) -> HttpResponse:
    text = request.GET.get("s", "").strip()
    if not text:
        return HttpResponse()
    boards = visible(request, Board).filter(Q(slug__icontains=text) | Q(name__icontains=text))
    agents = visible(request, Agent).filter(name__icontains=text)
    cards = visible(request, Card).filter(card_search.matching(text)).only(*BRIEF)
    results = [
        Result(tab.title, section.title, tab.url, section.icon, (tab.title,))
        for section in navigation.SECTIONS
        for tab in navigation.tabs_of(section, request)
        if text.lower() in f"{section.title} {tab.title}".lower()
    ]
    results += [
        Result(str(one), "Board", reverse("admin:board", args=[one.slug]), "view_kanban", (one.slug, one.name))
        for one in boards.order_by(Length("slug"), "slug")[:EACH]
    ]
    results += [
        Result(one.name, "Agent", reverse("admin:agent", args=[one.name]), "smart_toy", (one.name,))
        for one in agents.order_by(Length("name"), "name")[:EACH]
    ]
    results += [
        Result(str(one), state_name(one), reverse("admin:card", args=[one.id]), "view_agenda", (one.key, one.id))
        for one in cards.order_by(*card_search.best_first(text))[:EACH]
    ]
    results.sort(key=lambda one: text.lower() not in map(str.lower, one.names))
    return TemplateResponse(request, "console/parts/found.html", {"results": results})
