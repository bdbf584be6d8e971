"""Actions on many rows of a list. Each applies to exactly the rows that were shown, and names those that it skips."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.db.models import Q, QuerySet
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from boards.access import Right
from boards.lifecycle import locking
from boards.models import Card
from console import selections
from console.admin.base import Screen
from console.owner import REFUSALS, caller_of, explain, may, without_queueing, writing
from console.pages import latest_entry, page
from console.views import job
from core.change import Change
from dispatch_queue import bulk

MOST_NAMED = 10
#: The rows to leave out, by the words that say why.
Skipping = dict[str, Q] | None


@dataclass(frozen=True)
class Chosen:
    rows: QuerySet[Any]
    #: Also those of rows that have been deleted since.
    ids: list[str]


def _tell(request: HttpRequest, done: str, notes: list[str]) -> None:
    messages.add_message(request, messages.WARNING if notes else messages.SUCCESS, " ".join([done, *notes]).strip())


class BulkScreen(Screen):
    #: By action, where it is not the right to manage.
    rights: dict[str, Right] = {}

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        # This is read before the rows, so any change that the list misses has a later audit entry.
        drawn = latest_entry(request)
        listing = super().get_changelist_instance(request)
        listing.drawn = drawn
        if listing.multi_page and self.get_actions(request) and request.method != "POST":
            listing.selection, listing.result_count = selections.store(listing.queryset)
        return listing

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions: dict[str, Any] = super().get_actions(request)
        actions.pop("delete_selected", None)
        return {name: one for name, one in actions.items() if may(request, self.rights.get(name, Right.MANAGE))}

    def response_action(self, request: HttpRequest, queryset: QuerySet[Any]) -> HttpResponse:
        """Ignores `queryset`, which holds what the filters match now, not what they matched for the person."""
        response = None
        if action := self.get_actions(request).get(request.POST.get("action", "")):
            try:
                chosen = Chosen(*selections.chosen(self.get_queryset(request), request.POST))
                response = action[0](self, request, chosen)
            except REFUSALS as error:
                messages.error(request, explain(error))
        return response or redirect(request.get_full_path())

    def in_bulk(
        self,
        request: HttpRequest,
        chosen: Chosen,
        done: str,
        verb: Callable[[Change, QuerySet[Any]], object],
        skipping: Skipping = None,
        cards: QuerySet[Card] | None = None,
    ) -> None:
        """`cards` are those that the verb changes, if they may be many."""
        with writing(request, self.rights.get(request.POST["action"], Right.MANAGE), long=True) as change:
            locking.lock_for(change, Card.objects.none() if cards is None else cards)
            rows, notes = self._without(request, chosen, skipping)
            count = rows.count()
            verb(change, rows)
        _tell(request, f"{done} {self.counted(count)}.", notes)

    def perform(
        self, request: HttpRequest, chosen: Chosen, done: str, kind: str, skipping: Skipping = None, **arguments: Any
    ) -> HttpResponse | None:
        """One of the actions on cards that REST has too. A large one leads to its job's page."""
        rows, notes = self._without(request, chosen, skipping)
        arguments["ids"] = list(rows.values_list("pk", flat=True))
        if started := job.start_if_large(request, kind, arguments, request.get_full_path()):
            _tell(request, "", notes)
            return started
        with without_queueing():
            changed = bulk.perform(caller_of(request), kind, arguments)["changed"]
        _tell(request, f"{done} {self.counted(changed)}.", notes)
        return None

    def _without(self, request: HttpRequest, chosen: Chosen, skipping: Skipping) -> tuple[QuerySet[Any], list[str]]:
        rows, notes = chosen.rows, []
        if gone := set(chosen.ids).difference(map(str, rows.values_list("pk", flat=True))):
            names = self.names_of_deleted(caller_of(request).owner_id, [*gone][:MOST_NAMED])
            notes.append(self._skipped("deleted meanwhile", len(gone), names))
        for why, which in (skipping or {}).items():
            if count := rows.filter(which).count():
                notes.append(self._skipped(why, count, [str(row) for row in rows.filter(which)[:MOST_NAMED]]))
                rows = rows.exclude(which)
        return rows, notes

    def names_of_deleted(self, owner_id: int, ids: list[str]) -> list[str]:
        return []

    def _skipped(self, why: str, count: int, names: list[str]) -> str:
        listed = ", ".join(f"“{name[:60]}”" for name in names)
        more = f" and {count - len(names):,} more" if count > len(names) else ""
        return f"Skipped {count:,} ({why}){f': {listed}{more}' if names else ''}."

    def ask_first(
        self, request: HttpRequest, chosen: Chosen, verb: str, text: str, form: BaseForm | None = None
    ) -> HttpResponse:
        """The page between choosing an action and doing it. It posts the same selection back, with `confirmed`."""
        count = chosen.rows.count()
        return page(
            request,
            "confirm",
            title=f"{verb} {self.counted(count)}",
            verb=verb,
            text=text,
            rows=chosen.rows[:MOST_NAMED],
            more=max(0, count - MOST_NAMED),
            kept=[(name, value) for name in selections.FIELDS for value in request.POST.getlist(name)],
            form=form,
            cancel=request.get_full_path(),
        )
