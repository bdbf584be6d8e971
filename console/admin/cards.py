from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from agents.models import Agent
from boards.lifecycle import cards, operator_actions
from boards.models import Board, Card, Status
from console.admin.base import Screen
from console.admin.filters import Filter, choice_filter, name_filter
from console.columns import COLUMNS
from console.forms.cards import BulkEditForm, CardForm
from console.owner import caller_of, cleaned
from console.templatetags import console as show
from core.change import Change


def matching(text: str) -> Q:
    """Cards with this id or label, or with all these words in their key and title."""
    words = Q()
    for word in text.split()[:10]:
        words &= Q(title__icontains=word) | Q(folded_key__contains=word.lower())
    return words | Q(id=text) | Q(folded_labels__contains=[text.lower()])


class ByState(Filter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [(name, column.title) for name, column in COLUMNS.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Card]) -> QuerySet[Card]:
        column = COLUMNS.get(self.value() or "")
        return queryset.filter(column.cards) if column else queryset


@admin.register(Card)
class CardScreen(Screen):
    about = "A card is one piece of work for an agent."
    symbol = "view_agenda"
    form = CardForm
    list_display = ("card", "tags", "urgency", "on_board", "agent", "age")
    list_filter = (
        ByState,
        name_filter("board", Board, "board"),
        name_filter("assignee", Agent, "assignee"),
        choice_filter("status", Status.choices),
    )
    search_fields = ("title",)
    search_help_text = "Title, key, id or label"
    ordering = ("-created_at", "-id")
    sortable_by = ("urgency", "age")
    actions = ("hold", "resume", "rerun", "approve", "make_claimable", "edit_alike", "delete_cards")

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return (
            (None, {"fields": (*(() if obj else ("board",)), "title", "body", "start")}),
            ("Who and when", {"fields": ("priority", "tags", "waits_for", "pinned_to", "status")}),
            ("Its place in a plan", {"fields": ("key", "position", "wave", "not_before"), "classes": ["folded"]}),
        )

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        boards = Board.objects.filter(owner_id=caller_of(request).owner_id)
        ids = (boards.filter(slug=request.GET["board"]) if "board" in request.GET else boards).values_list("id")[:2]
        return {"board": ids[0][0]} if len(ids) == 1 else {}

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Card], search_term: str) -> Any:
        text = search_term.strip()
        return (queryset.filter(matching(text)) if text else queryset).defer("body", "source"), False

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

    @admin.display(description="Priority", ordering="priority")
    def urgency(self, card: Card) -> str:
        return show.priority(card.priority)

    @admin.display(description="Board")
    def on_board(self, card: Card) -> str:
        return show.board_link(card.board)

    def agent(self, card: Card) -> str:
        return show.agent_link(card.assignee.name) if card.assignee else ""

    @admin.display(description="Created", ordering="created_at")
    def age(self, card: Card) -> str:
        return show.ago(card.created_at)

    def create(self, change: Change, form: CardForm) -> Card:
        values = form.values_for(Card())
        return cards.create_card(change, values.pop("board"), **values)

    def edit(self, change: Change, card: Card, form: CardForm) -> None:
        cards.edit_card(change, card, **form.values_for(card))

    def remove(self, change: Change, card: Card) -> None:
        cards.delete_cards(change, [card])

    def consequences(self, row: Any) -> str:
        return "Its comments and results go too. An agent at work on it is stopped, and it blocks no card any more."

    @admin.action(description="Hold")
    def hold(self, request: HttpRequest, chosen: QuerySet[Card]) -> None:
        self.in_bulk(request, "Held", lambda change: operator_actions.hold(change, cards.each(chosen)))

    @admin.action(description="Resume")
    def resume(self, request: HttpRequest, chosen: QuerySet[Card]) -> None:
        self.in_bulk(
            request, "Resumed", lambda change: operator_actions.resume(change, cards.each(chosen.exclude(hold="")))
        )

    @admin.action(description="Rerun")
    def rerun(self, request: HttpRequest, chosen: QuerySet[Card]) -> Any:
        if "confirmed" not in request.POST:
            return self.ask_first(request, chosen, "Rerun", "They start afresh, also those that are running or done.")
        return self.in_bulk(request, "Restarted", lambda change: operator_actions.rerun(change, cards.each(chosen)))

    @admin.action(description="Approve")
    def approve(self, request: HttpRequest, chosen: QuerySet[Card]) -> None:
        in_review = chosen.filter(status=Status.IN_REVIEW)
        self.in_bulk(request, "Approved", lambda change: operator_actions.approve_all(change, cards.each(in_review)))

    @admin.action(description="Make claimable")
    def make_claimable(self, request: HttpRequest, chosen: QuerySet[Card]) -> None:
        unmarked = chosen.filter(claimable=False)
        self.in_bulk(
            request,
            "Marked",
            lambda change: operator_actions.edit_alike(change, cards.each(unmarked), {}, ["claimable"]),
        )

    @admin.action(description="Edit")
    def edit_alike(self, request: HttpRequest, chosen: QuerySet[Card]) -> Any:
        def read_form() -> BulkEditForm:
            return BulkEditForm(caller_of(request).owner_id, request.POST if "confirmed" in request.POST else None)

        def apply(change: Change) -> int:
            # Read again under the lock: the assignee may have been deleted meanwhile.
            said = cleaned(form := read_form())
            return operator_actions.edit_alike(
                change, cards.each(chosen), form.wanted, said["add_labels"], said["remove_labels"]
            )

        if not (form := read_form()).is_valid():
            return self.ask_first(
                request, chosen, "Edit", "A new status or assignee ends a card's offer or claim.", form
            )
        return self.in_bulk(request, "Edited", apply)

    @admin.action(description="Delete")
    def delete_cards(self, request: HttpRequest, chosen: QuerySet[Card]) -> Any:
        def delete(change: Change) -> int:
            count = chosen.count()
            cards.delete_cards(change, cards.each(chosen))
            return count

        if "confirmed" not in request.POST:
            return self.ask_first(
                request, chosen, "Delete", "Their comments and results go too. This cannot be undone."
            )
        return self.in_bulk(request, "Deleted", delete)
