"""One card: what it says, and what came of it."""

from django.db.models import Exists, OuterRef
from django.http import HttpRequest
from django.template.response import TemplateResponse

from agents.models import Agent
from audit.models import Entry
from boards import access
from boards.eligibility import Reason
from boards.models import CLOSED, WAITING, Card, Evidence, Kind, LogLine
from console import activity, assigning, reviewing
from console.columns import BRIEF
from console.owner import caller_of, visible
from console.pages import is_poll, live, page
from console.views import evidence
from core import limits
from dispatch_queue.scheduler import explain

SHOWN = 30
MOST_CHILDREN = limits.SUBTASKS + limits.QUESTIONS_PER_CARD


@live
def detail(request: HttpRequest, card_id: str) -> TemplateResponse:
    card = access.find_card(caller_of(request), card_id)
    agents = dict(visible(request, Agent).order_by("name").values_list("id", "name"))
    related = (
        Card.objects.select_related("board")
        .only(*BRIEF, "kind", "board__slug")
        .order_by("position", "created_at", "id")
    )
    children = list(related.filter(parent=card)[:MOST_CHILDREN])
    subtasks = [one for one in children if one.kind == Kind.WORK]
    entries = visible(request, Entry).filter(activity.about([card])).order_by("-id")
    comments = list(card.comments.order_by("-id")[: SHOWN + 1])
    runs = list(
        card.runs.select_related("evidence")
        .defer("evidence__diff")
        .annotate(
            has_diff=Exists(Evidence.objects.filter(run=OuterRef("pk")).exclude(diff="")),
            has_output=Exists(LogLine.objects.filter(run=OuterRef("pk"))),
        )
        .order_by("-started_at")[:SHOWN]
    )
    latest_change = next((run for run in runs if run.has_diff), None)
    dependents = list(related.filter(dependencies__blocker=card).exclude(id=card.parent_id or "")[: SHOWN + 1])
    return page(
        request,
        "card",
        title=card.title,
        card=card,
        board=card.board,
        is_waiting=card.status in WAITING,
        is_closed=card.status in CLOSED,
        reasons=_reasons(card),
        agents=agents.values(),
        granted=set(card.board.grants.values_list("agent__name", flat=True)),
        is_taken=assigning.is_taken(card),
        assignee=agents.get(card.assignee_id or 0),
        runs=runs,
        latest_change=latest_change,
        # A redraw keeps the diff that the page has, and fetches one that is new.
        diff=evidence.changes(card, latest_change.id) if latest_change and not is_poll(request) else None,
        neighbours=reviewing.neighbours(card),
        asked_in=reviewing.asked_in(card),
        comments=comments[:SHOWN][::-1],
        has_older_comments=len(comments) > SHOWN,
        blockers=related.filter(dependents__card=card).exclude(parent=card)[: SHOWN + 1],
        most_related=SHOWN,
        parent=related.filter(id=card.parent_id or "-").first(),
        subtasks=subtasks,
        subtasks_done=sum(one.status in CLOSED for one in subtasks),
        answering=next((one for one in children if one.kind == Kind.ANSWER and one.status not in CLOSED), None),
        dependents=dependents,
        built_on_top=[one for one in dependents if one.status in ("in_progress", "in_review", "done")],
        events=activity.describe(card.owner_id, entries[:SHOWN]),
    )


def _reasons(card: Card) -> list[Reason]:
    is_for_a_reviewer = card.status == "in_review" and card.awaits_reviewer
    if card.status not in WAITING and not is_for_a_reviewer:
        return []
    reasons = explain.reasons_for(card.owner_id, [card])[card.id]
    # The first only says that the card is in review.
    return reasons[1:] if is_for_a_reviewer else reasons
