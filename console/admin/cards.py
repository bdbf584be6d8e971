from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from agents.models import Agent
from audit.models import Entry
from boards.access import Right
from boards.lifecycle import cards
from boards.lifecycle.operator_actions import approve_all
from boards.models import CLOSED, Board, Card, Status
from console import activity, assigning, card_search
from console.admin.base import column
from console.admin.bulk import BulkScreen
from console.admin.filters import Filter, choice_filter, name_filter, only_board
from console.columns import COLUMNS, STOPPED
from console.forms.base import WholeNumber
from console.forms.cards import BulkEditForm, CardForm
from console.owner import visible
from console.templatetags import console as show
from core.change import Change


class ByState(Filter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [(name, column.title) for name, column in COLUMNS.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Card]) -> QuerySet[Card]:
        column = COLUMNS.get(self.value() or "")
        return queryset.filter(column.cards) if column else queryset


@admin.register(Card)
class CardScreen(BulkScreen):
    about = "A card is one piece of work for an agent."
    symbol = "view_agenda"
    on_removal = "Its comments and results go too. An agent at work on it is stopped, and it blocks no card any more."
    form = CardForm
    list_display = ("card", "tags", "urgency", "on_board", "agent", "age")
    urgency = column("Priority", "priority", show.priority, ordering="priority")
    on_board = column("Board", "board", show.board_link)
    age = column("Created", "created_at", show.ago, ordering="created_at")
    list_filter = (
        ByState,
        name_filter("board", Board, "board"),
        name_filter("assignee", Agent, "assignee"),
        choice_filter("status", Status.choices),
    )
    search_fields = ("title",)
    search_help_text = "Title, key, id or label"
    ordering = card_search.NEWEST_FIRST
    sortable_by = ("urgency", "age")
    actions = ("hold", "resume", "rerun", "approve", "make_claimable", "edit_alike", "delete_cards")
    rights = {"approve": Right.REVIEW}

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return (
            (None, {"fields": (*(() if obj else ("board",)), "title", "body", "start")}),
            ("Who and when", {"fields": ("priority", "tags", "waits_for", "pinned_to", "status")}),
            ("Its place in a plan", {"fields": ("key", "position", "wave", "not_before"), "classes": ["folded"]}),
        )

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return only_board(request)

    def get_ordering(self, request: HttpRequest) -> Any:
        return card_search.best_first(text) if (text := request.GET.get("q", "").strip()) else self.ordering

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Card], search_term: str) -> Any:
        text = search_term.strip()
        return (queryset.filter(card_search.matching(text)) if text else queryset).defer("body", "source"), False

    def decorate(self, request: HttpRequest, rows: list[Card]) -> None:
        boards = Board.objects.only("slug", "name").in_bulk({card.board_id for card in rows})
        agents = Agent.objects.only("name").in_bulk({card.assignee_id for card in rows})
        for card in rows:
            card.board, card.assignee = boards[card.board_id], agents.get(card.assignee_id)

    def url_of(self, row: Card) -> str:
        return reverse("admin:card", args=[row.id])

    def card(self, card: Card) -> str:
        return show.card_link(card)

    @admin.display(description="Labels")
    def tags(self, card: Card) -> str:
        return format_html('<span class="chips">{}</span>', show.chips(card.labels, 2))

    def agent(self, card: Card) -> str:
        return show.agent_link(card.assignee.name) if card.assignee else ""

    def create(self, change: Change, form: CardForm) -> Card:
        values = form.values_for(Card())
        return cards.create_card(change, values.pop("board"), **values)

    def edit(self, change: Change, card: Card, form: CardForm) -> None:
        cards.edit_card(change, card, **assigning.without_stopping(card, form.values_for(card)))

    def save_form(self, request: Any, form: CardForm, change: bool) -> Card:
        card: Card = super().save_form(request, form, change)
        if agent := form.edits.get("pinned_to"):
            assigning.warn_of_missing_grants(request, agent, [card.board_id])
        return card

    def remove(self, change: Change, card: Card) -> None:
        cards.delete_cards(change, [card])

    def names_of_deleted(self, owner_id: int, ids: list[str]) -> list[str]:
        return list(activity.deleted_cards(owner_id, ids).values())

    @admin.action(description="Hold")
    def hold(self, request: HttpRequest, chosen: Any) -> Any:
        skipping = {"finished": Q(status__in=CLOSED), "held already": ~Q(hold="")}
        return self.perform(request, chosen, "Held", "hold", skipping)

    @admin.action(description="Resume")
    def resume(self, request: HttpRequest, chosen: Any) -> Any:
        skipping = {"not held": Q(hold="") & ~STOPPED}
        return self.perform(request, chosen, "Resumed", "resume", skipping)

    @admin.action(description="Rerun")
    def rerun(self, request: HttpRequest, chosen: Any) -> Any:
        if "confirmed" not in request.POST:
            return self.ask_first(request, chosen, "Rerun", "They start afresh, also those that are running or done.")
        return self.perform(request, chosen, "Restarted", "rerun")

    @admin.action(description="Approve")
    def approve(self, request: HttpRequest, chosen: Any) -> None:
        drawn = WholeNumber(max_value=2**62).clean(request.POST.get("drawn"))
        later = visible(request, Entry).filter(id__gt=drawn)
        handed_in = later.filter(Q(action="card.completed") | Q(changes__status__1="in_review"))
        skipping = {
            "not in review": ~Q(status=Status.IN_REVIEW),
            "held": ~Q(hold=""),
            "the result came after the list was drawn": Q(id__in=handed_in.values("card")),
        }
        self.in_bulk(
            request,
            chosen,
            "Approved",
            lambda change, rows: approve_all(change, cards.each(rows)),
            skipping,
            chosen.rows,
        )

    @admin.action(description="Make claimable")
    def make_claimable(self, request: HttpRequest, chosen: Any) -> Any:
        skipping = {"claimable already": Q(claimable=True)}
        return self.perform(request, chosen, "Marked", "edit", skipping, add_labels=["claimable"])

    @admin.action(description="Edit")
    def edit_alike(self, request: HttpRequest, chosen: Any) -> Any:
        form = BulkEditForm(visible(request, Agent), request.POST if "confirmed" in request.POST else None)
        if not form.is_valid():
            text = "A new status, or another agent as the assignee, ends a card's offer or claim."
            return self.ask_first(request, chosen, "Edit", text, form)
        wanted, labels = form.wanted, {name: form.cleaned_data[name] for name in ("add_labels", "remove_labels")}
        if_running = assigning.without_stopping(Card(offered=True), wanted)
        response = self.perform(request, chosen, "Edited", "edit", set=wanted, set_if_running=if_running, **labels)
        if agent := Agent.objects.filter(id=wanted.get("assignee_id") or 0).first():
            assigning.warn_of_missing_grants(request, agent, chosen.rows.values_list("board", flat=True))
        return response

    @admin.action(description="Delete")
    def delete_cards(self, request: HttpRequest, chosen: Any) -> Any:
        if "confirmed" not in request.POST:
            text = "Their comments and results go too. This cannot be undone."
            return self.ask_first(request, chosen, "Delete", text)
        return self.perform(request, chosen, "Deleted", "delete")
