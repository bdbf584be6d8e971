"""The audit log, newest first, paged by id."""

from typing import Any

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from audit.models import Entry
from boards.models import Board, Card
from console import activity
from console.owner import caller_of
from console.pages import page
from core import sql

PAGE = 50
#: No index finds text inside entries, so one request reads this many, and offers to go on from there.
SEARCHED_AT_ONCE = 50_000

# Hops through `entry_by_action`, one look-up for each action.
_ACTIONS = """
WITH RECURSIVE hop(action) AS (
    SELECT ''::text UNION ALL
    SELECT (SELECT action FROM audit_entry WHERE owner_id = %(owner)s::int AND action > hop.action
            ORDER BY action LIMIT 1)
    FROM hop WHERE action IS NOT NULL)
SELECT action FROM hop WHERE action <> ''
"""


@require_safe
def audit_log(request: HttpRequest) -> HttpResponse:
    owner_id, asked = caller_of(request).owner_id, request.GET
    entries = Entry.objects.filter(owner_id=owner_id).order_by("-id")
    entries = entries.filter(**{name: asked[name] for name in ("board", "action", "card") if asked.get(name)})
    if (before := asked.get("before", "")[:18]).isdecimal():
        entries = entries.filter(id__lt=int(before))
    searched_to = None
    if text := asked.get("q", "").strip():
        entries, searched_to = _search(owner_id, entries, text)
    found = list(entries[: PAGE + 1])
    return page(
        request,
        "audit",
        title="Audit log",
        happenings=activity.tell(owner_id, found[:PAGE]),
        older=found[PAGE - 1].pk if len(found) > PAGE else searched_to and searched_to.pk,
        searched_to=searched_to if len(found) <= PAGE else None,
        actions=[row.action for row in sql.rows(_ACTIONS, owner=owner_id)],
        slugs=Board.objects.filter(owner_id=owner_id).order_by("slug").values_list("slug", flat=True),
    )


def _search(owner_id: int, entries: QuerySet[Entry], text: str) -> tuple[QuerySet[Any], Entry | None]:
    """The entries that match, and the oldest that was read if there are older ones."""
    keyed = Card.objects.filter(owner_id=owner_id, folded_key=text.lower()).exclude(folded_key="")
    if cards := [text] if text.startswith("tsk-") and len(text) == 18 else list(keyed.values_list("id", flat=True)):
        return entries.filter(card__in=cards), None
    edge = list(entries.values_list("id", flat=True)[SEARCHED_AT_ONCE - 1 : SEARCHED_AT_ONCE + 1])
    last = Entry.objects.filter(id=edge[0]).first() if len(edge) == 2 else None
    titled = Card.objects.filter(owner_id=owner_id, title__icontains=text).order_by("-created_at")
    anywhere = Q(card__in=list(titled.values_list("id", flat=True)[:1000]))
    for column in ("actor", "action", "board", "card", "text"):
        anywhere |= Q(**{f"{column}__icontains": text})
    return entries.filter(id__gte=last.pk if last else 0).alias(text=Cast("changes", TextField())).filter(
        anywhere
    ), last
