"""The bus as a transit map: boards on a ring, links as lines, questions and answers as dots."""

from collections import defaultdict
from datetime import datetime, timedelta
from math import cos, pi, sin
from typing import Any

from django.db.models import Q

from boards.models import Board
from bus.models import OPEN, Link, Question, Status, heard_lately

MOST_STATIONS = 24
MOST_DOTS = 40
ANSWERS_TRAVEL_FOR = timedelta(minutes=2)
TRIP_SECONDS = 3.2
# Hues that stay apart in both themes.
_LINE_HUES = (255, 25, 155, 305, 75, 200, 350, 120)


def transit_map(owner_id: int, now: datetime) -> dict[str, Any]:
    """Places are in percent of the map's width and height."""
    links = list(Link.objects.filter(owner_id=owner_id).select_related("first", "second").order_by("id"))
    boards = list(
        Board.objects.filter(owner_id=owner_id).order_by("slug").values("id", "slug", "name", "project__last_seen")
    )
    shown = _neighbours_together(boards, links)[:MOST_STATIONS]
    stations = {
        board["id"]: {**board, **_place(at, len(shown)), "connected": heard_lately(board["project__last_seen"], now)}
        for at, board in enumerate(shown)
    }
    lines = [
        {
            "link": link,
            "hue": _LINE_HUES[at % len(_LINE_HUES)],
            "a": stations.get(link.first_id),
            "b": stations.get(link.second_id),
        }
        for at, link in enumerate(links)
    ]
    return {"boards": boards, "stations": stations.values(), "lines": lines, "dots": _dots(owner_id, stations, now)}


def _neighbours_together(boards: list[Any], links: list[Link]) -> list[Any]:
    """Linked boards in the order of a walk along their links, so that few lines cross; then the others."""
    neighbours = defaultdict(list)
    for link in links:
        neighbours[link.first_id].append(link.second_id)
        neighbours[link.second_id].append(link.first_id)
    places: dict[int, int] = {}
    ahead = list(neighbours)[::-1]
    while ahead:
        if (board_id := ahead.pop()) not in places:
            places[board_id] = len(places)
            ahead += neighbours[board_id]
    return sorted(boards, key=lambda board: places.get(board["id"], len(places)))


def _place(at: int, count: int) -> dict[str, Any]:
    angle = 2 * pi * at / count - (pi if count == 2 else pi / 2)
    x, y = (50 + 36 * cos(angle), 50 + 33 * sin(angle)) if count > 1 else (50, 50)
    return {"x": round(x, 2), "y": round(y, 2), "above": y < 49}


def _dots(owner_id: int, stations: dict[int, Any], now: datetime) -> list[dict[str, Any]]:
    """An open question keeps travelling to its target. A fresh answer travels back."""
    answered = Q(status=Status.ANSWERED, ended_at__gt=now - ANSWERS_TRAVEL_FOR)
    on_the_map = Question.objects.filter(owner_id=owner_id, asker__in=stations, target__in=stations)
    recent = on_the_map.filter(OPEN | answered, asked_at__gt=now - timedelta(days=2)).order_by("-asked_at")
    dots = []
    for asker, target, asked_at, ended_at in recent.values_list("asker", "target", "asked_at", "ended_at")[:MOST_DOTS]:
        start, end = (target, asker) if ended_at else (asker, target)
        # By the clock, so that a dot is where it was when the map is drawn again. Each has a head start of its own.
        under_way = round((now.timestamp() + asked_at.microsecond % 1000 / 100) % TRIP_SECONDS, 2)
        dots.append(
            {"start": stations[start], "end": stations[end], "is_answer": bool(ended_at), "under_way": under_way}
        )
    return dots
