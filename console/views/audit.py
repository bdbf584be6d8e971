"""The audit log, newest first, paged by id."""

from typing import Any

import orjson
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from audit.models import Entry
from boards.models import Board, Card
from boards.searching import containing
from console import activity
from console.owner import caller_of, visible
from console.pages import page
from core import sql

PAGE = 50
#: No index finds text inside entries, so one request reads this many, and offers to go on from there.
SEARCHED_AT_ONCE = 50_000
MOST_WORDS = 12
# A row's sentence has these, though its entry does not.
_JOINING_WORDS = ("to", "on", "into", "and")

# This finds the distinct actions with one index look-up each, where DISTINCT would read the whole log.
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
    entries = visible(request, Entry).order_by("-id")
    entries = entries.filter(**{name: asked[name] for name in ("board", "action") if asked.get(name)})
    if card_id := asked.get("card"):
        entries = entries.filter(_of_cards(request, [card_id]))
    if (before := asked.get("before", "")[:18]).isdecimal():
        entries = entries.filter(id__lt=int(before))
    searched_to = None
    if text := asked.get("q", "").strip():
        entries, searched_to = _search(request, entries, text)
    found = list(entries[: PAGE + 1])
    return page(
        request,
        "audit",
        title="Audit log",
        events=activity.describe(owner_id, found[:PAGE]),
        older=found[PAGE - 1].pk if len(found) > PAGE else searched_to and searched_to.pk,
        searched_to=searched_to if len(found) <= PAGE else None,
        actions=[row.action for row in sql.rows(_ACTIONS, owner=owner_id)],
        slugs=visible(request, Board).order_by("slug").values_list("slug", flat=True),
    )


def _of_cards(request: HttpRequest, ids: list[str]) -> Q:
    return Q(card__in=ids) | activity.about(visible(request, Card).filter(id__in=ids).only("created_at"))


def _search(request: HttpRequest, entries: QuerySet[Entry], text: str) -> tuple[QuerySet[Any], Entry | None]:
    """The entries that match, and the oldest that was read if there are older ones."""
    cards = visible(request, Card)
    deletions = visible(request, Entry).filter(action="card.deleted")
    named = cards.filter(Q(id=text) | Q(folded_key=text.lower()) & ~Q(folded_key="")).values_list("id", flat=True)
    once_named = deletions.filter(Q(card=text) | Q(changes__key__iexact=text)).values_list("card", flat=True)
    if ids := [*named, *once_named]:
        return entries.filter(_of_cards(request, ids)), None
    edge = list(entries.values_list("id", flat=True)[SEARCHED_AT_ONCE - 1 : SEARCHED_AT_ONCE + 1])
    last = Entry.objects.filter(id=edge[0]).first() if len(edge) == 2 else None
    stored = Cast("changes", TextField())
    found = entries.filter(id__gte=last.pk if last else 0).alias(stored=stored)
    # Each word must be somewhere in the row as it is shown: in the entry, its sentence or its card's name.
    for word in [word for word in text.replace("…", " ").split() if word not in _JOINING_WORDS][:MOST_WORDS] or [text]:
        in_json = containing(orjson.dumps(word).decode()[1:-1], "stored")
        anywhere = in_json | containing(word, "actor", "action", "board", "card")
        anywhere |= Q(action__in=activity.actions_worded(word))
        anywhere |= Q(card__in=cards.filter(containing(word, "title", "key")).values("id"))
        anywhere |= Q(card__in=deletions.alias(stored=stored).filter(in_json).values("card"))
        found = found.filter(anywhere)
    return found, last
