"""What happened. These screens only read."""

from typing import Any

from django.contrib import admin
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator

from agents.models import Agent, Record
from audit.models import Entry
from boards.models import Board, Card, Comment, Dependency, Kind, Outcome, Run
from console.admin.base import Screen, column
from console.admin.filters import Filter, choice_filter, name_filter
from console.columns import BRIEF
from console.templatetags import console as show
from console.views.audit import audit_log


class OfCards(Screen):
    """Rows that belong to a card, and are read on its page."""

    #: The columns that hold cards' ids.
    card_columns: tuple[str, ...] = ("card_id",)

    def decorate(self, request: HttpRequest, rows: list[Any]) -> None:
        # A join would be made for every row before the page's rows are picked, so their cards are read apart.
        ids = {getattr(row, column) for row in rows for column in self.card_columns}
        cards = Card.objects.only(*BRIEF).in_bulk(ids)
        for row in rows:
            row.cards = [cards.get(getattr(row, column)) for column in self.card_columns]

    def url_of(self, row: Any) -> str:
        return reverse("admin:card", args=[row.card_id]) if row.card_id else self.list_url()

    @admin.display(description="Card")
    def of_card(self, row: Any) -> str:
        return show.card_link(row.cards[0])


@admin.register(Run)
class RunScreen(OfCards):
    about = "A run is one offer or claim of one card by one agent."
    symbol = "play_circle"
    list_display = ("of_card", "by", "result_of", "took", "cost", "started")
    started = column("Started", "started_at", show.ago)
    list_filter = (
        choice_filter("outcome", Outcome.choices),
        name_filter("board", Board, "board"),
        name_filter("agent", Agent, "agent"),
    )
    ordering = (F("ended_at").desc(nulls_first=True),)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return super().get_queryset(request).defer("result", "reason")

    @admin.display(description="Agent")
    def by(self, run: Run) -> str:
        return show.agent_link(run.agent_name) if run.agent_id else run.agent_name

    @admin.display(description="Outcome")
    def result_of(self, run: Run) -> str:
        return format_html("{} {}", show.run_badge(run), "" if run.kind == Kind.WORK else run.kind)

    def took(self, run: Run) -> str:
        return show.took(run)


class ByCard(Filter):
    """A card's page links here, so it is offered only once it is set."""

    title = parameter_name = column = "card"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [(self.value(), self.value())]

    def has_output(self) -> bool:
        return bool(self.value())


@admin.register(Comment)
class CommentScreen(OfCards):
    about = "What people and agents have said on cards."
    symbol = "chat_bubble"
    list_display = ("of_card", "by", "said", "when")
    by = column("By", "author", show.who)
    when = column("When", "created_at", show.ago)
    list_filter = (ByCard,)
    search_fields = ("body",)
    ordering = ("-id",)

    def said(self, comment: Comment) -> str:
        return Truncator(comment.body[:200]).chars(90)


@admin.register(Dependency)
class DependencyScreen(OfCards):
    about = "A card waits for those named in its blocked-on: labels. Edit the card to change them."
    symbol = "account_tree"
    card_columns = ("card_id", "blocker_id")
    list_display = ("of_card", "waits_for")
    list_filter = (name_filter("board", Board, "board"),)
    ordering = ("-id",)

    def waits_for(self, row: Any) -> str:
        return show.card_link(row.cards[1]) if row.cards[1] else f"{row.ref} (unknown, so it does not block)"


@admin.register(Record)
class RecordScreen(Screen):
    about = "How each agent has done at each role. It breaks ties where no score was supplied."
    symbol = "leaderboard"
    list_display = ("who", "role", "completed", "failed", "rejected")
    who = column("Agent", "agent.name", show.agent_link)
    list_select_related = ("agent",)
    ordering = ("agent__name", "role")
    sortable_by = ("role", "completed", "failed", "rejected")


@admin.register(Entry)
class AuditScreen(Screen):
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Its own page, because counting and numbering pages would read the whole log."""
        return audit_log(request)

    def url_of(self, row: Entry) -> str:
        return f"{self.list_url()}?before={row.pk + 1}"
