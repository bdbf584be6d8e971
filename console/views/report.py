"""The morning page: what a board's agents have done in a period, and what they need."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils import timezone

from boards import access
from boards.models import Board, Card, Evidence, Kind, Outcome, Run
from console import columns, needs
from console.models import Visit
from console.owner import button, caller_of
from console.pages import is_poll, live, page
from dispatch_queue.report import report
from harness.git import merge_command

PERIODS = {"": "Since you last looked", "day": "24 hours", "week": "7 days", "all": "All"}
_LENGTHS = {"day": timedelta(days=1), "week": timedelta(days=7)}
#: Looks that are closer together are one visit, so that going to a card and back does not empty the page.
VISIT = timedelta(minutes=30)
SHOWN = 100
VERDICTS_SHOWN = 3


@live
def morning(request: HttpRequest, slug: str) -> TemplateResponse:
    board, now = access.find_board(caller_of(request), slug), timezone.now()
    period = request.GET["period"] if request.GET.get("period") in PERIODS else ""
    last_look = _look(request, board, now)
    since = now - _LENGTHS[period] if period in _LENGTHS else None if period else last_look
    found = report(caller_of(request), board, since, SHOWN)
    _add_checks([*found["landed"], *found["in_review"]])
    _add_teamwork([*found["landed"], *found["in_review"], *found["questions"]])
    found["in_review"].sort(key=lambda card: card.get("awaits_reviewer", False))
    costs = found["cost_by_agent"]
    # The board's own reviews and questions have their lists.
    others = [
        one
        for one in found["needs_a_person"]
        if one["kind"] not in ("review", "question") or one["cause"] == "bus" or one["board"] != board.slug
    ]
    return page(
        request,
        "board/report",
        title=f"Report of {board}",
        board=board,
        drawn=now.isoformat(),
        period=period,
        periods=PERIODS,
        report=found,
        costliest=sorted(costs, key=lambda one: -(one["cost"] or 0))[:SHOWN],
        progress=columns.counts(board.owner_id, [board])[board.pk],
        needs=[needs.with_cure(caller_of(request), one) for one in others],
        total={name: sum(one[name] or 0 for one in costs) for name in ("cost", "tokens")},
        merge=merge_command(branch) if (branch := (found["branch"] or {}).get("branch")) else "",
    )


def _look(request: HttpRequest, board: Board, now: datetime) -> datetime | None:
    """When the visit before this one ended. A redraw is no look, since a tab may stay open all night."""
    visit = Visit.objects.filter(user=request.user.pk, board=board).first() or Visit(at=now)
    if is_poll(request):
        return visit.since
    since = visit.at if now - visit.at > VISIT else visit.since
    _note_visit(request, board, since)
    return since


def _note_visit(request: HttpRequest, board: Board, since: datetime | None) -> None:
    """The person's own bookmark, and no change to the owner's data: it needs no right, lock or audit entry."""
    visit = Visit(user_id=request.user.pk, board=board, at=timezone.now(), since=since)
    Visit.objects.bulk_create(
        [visit], update_conflicts=True, unique_fields=["user", "board"], update_fields=["at", "since"]
    )


def _add_checks(cards: list[dict[str, Any]]) -> None:
    passed = dict(Evidence.objects.filter(run__in=[card["run"] for card in cards]).values_list("run", "check_passed"))
    for card in cards:
        card["passed"] = passed.get(card["run"])


def _add_teamwork(cards: list[dict[str, Any]]) -> None:
    """Each card's parent, who has its review or question, and the verdicts of agents on it, oldest first."""
    ids, verdicts = [card["id"] for card in cards], defaultdict(list)
    facts = Card.objects.filter(id__in=ids).values("id", "awaits_reviewer", "asked_of", "parent__key", "parent__title")
    reviews = Run.objects.filter(card__in=ids, kind=Kind.REVIEW, outcome__in=(Outcome.APPROVED, Outcome.REJECTED))
    for one in reviews.order_by("started_at").values("card", "agent_name", "outcome", words=Left("reason", 300)):
        verdicts[one["card"]].append(one)
    by_id = {one["id"]: one for one in facts}
    for card in cards:
        card.update(by_id.get(card["id"], {}), verdicts=verdicts[card["id"]][-VERDICTS_SHOWN:])


@button
def mark_read(request: HttpRequest, slug: str) -> HttpResponse:
    board = access.find_board(caller_of(request), slug)
    # The form gives the time at which the page was drawn, since later work has not been read.
    until = forms.DateTimeField().clean(request.POST.get("until"))
    _note_visit(request, board, until)
    messages.success(request, "Marked as read. Reviews and questions stay until you settle them.")
    return redirect("admin:board_report", slug)
