"""The bus as a map: projects on an oval, links as lines, questions and answers as dots."""

from collections import defaultdict
from datetime import datetime, timedelta
from math import ceil, pi, sin
from typing import Any

from django.db.models import Q

from agents.tokens import Caller
from boards.access import visible
from boards.models import Board
from bus.models import OPEN, Link, Question, Status, heard_lately

MOST_PROJECTS = 24
MOST_DOTS = 40
ANSWERS_TRAVEL_FOR = timedelta(minutes=2)
TRIP_SECONDS = 3.2
# Hues that stay apart in both themes.
_LINE_HUES = (255, 25, 155, 305, 75, 200, 350, 120)


def draw(caller: Caller, now: datetime) -> dict[str, Any]:
    """Places are in percent of the map's width and height."""
    links = list(visible(caller, Link).select_related("first", "second").order_by("id"))
    boards = list(visible(caller, Board).order_by("slug").values("id", "slug", "name", "project__last_seen"))
    shown = _neighbours_together(boards, links)[:MOST_PROJECTS]
    projects = {
        board["id"]: {**board, **_place(at, len(shown)), "connected": heard_lately(board["project__last_seen"], now)}
        for at, board in enumerate(shown)
    }
    lines = [
        {
            "link": link,
            "hue": _LINE_HUES[at % len(_LINE_HUES)],
            "a": projects.get(link.first_id),
            "b": projects.get(link.second_id),
        }
        for at, link in enumerate(links)
    ]
    dots, rows = _dots(caller, projects, now), ceil(len(shown) / 2)
    return {"boards": boards, "projects": projects.values(), "lines": lines, "dots": dots, "rows": rows}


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
    """Down the left side and up the right, each project in a row of its own, so that no label covers another."""
    rows = ceil(count / 2)
    is_left = at < rows
    down = ((at if is_left else 2 * rows - 1 - at) + 0.5) / rows
    out = 4 + 14 * sin(pi * down)
    return {"x": round(50 - out if is_left else 50 + out, 2), "y": round(100 * down, 2), "is_left": is_left}


def _dots(caller: Caller, projects: dict[int, Any], now: datetime) -> list[dict[str, Any]]:
    """An open question keeps travelling to its target. A fresh answer travels back."""
    answered = Q(status=Status.ANSWERED, ended_at__gt=now - ANSWERS_TRAVEL_FOR)
    on_the_map = visible(caller, Question).filter(asker__in=projects, target__in=projects)
    recent = on_the_map.filter(OPEN | answered, asked_at__gt=now - timedelta(days=2)).order_by("-asked_at")
    dots = []
    for asker, target, asked_at, ended_at in recent.values_list("asker", "target", "asked_at", "ended_at")[:MOST_DOTS]:
        start, end = (target, asker) if ended_at else (asker, target)
        # Each dot has a head start of its own, so that those on one line do not hide each other.
        under_way = round(asked_at.microsecond % 1000 / 1000 * TRIP_SECONDS, 2)
        dots.append(
            {"start": projects[start], "end": projects[end], "is_answer": bool(ended_at), "under_way": under_way}
        )
    return dots
