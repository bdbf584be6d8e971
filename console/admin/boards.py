from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from agents.models import Agent
from boards.lifecycle import boards
from boards.models import Board
from console import assigning, columns
from console.admin.base import Screen, column
from console.forms.boards import BoardForm
from console.owner import caller_of, visible
from console.templatetags import console as show
from console.views import job
from core.change import Change


@admin.register(Board)
class BoardScreen(Screen):
    about = "A board holds the cards of one project."
    symbol = "view_kanban"
    form = BoardForm
    remove = staticmethod(boards.delete_board)
    edit_verb = staticmethod(boards.edit_board)
    list_display = ("board", "short_name", "order", "cards", "progress")
    progress = column("Progress", "counts", show.progress)
    search_fields = ("slug", "name")
    ordering = ("slug",)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return (
            (
                None,
                {"fields": ("name", "context") if obj else ("name", "slug", "agents", "context")},
            ),
            ("Reviews and questions", {"fields": ("review", "reviewers", "answers_questions")}),
            ("Order", {"fields": ("order", "advance_on")}),
            (
                "Limits",
                {
                    "fields": ("max_running", "max_in_review", "agent_cards_claimable"),
                    "classes": [] if obj else ["folded"],
                },
            ),
        )

    def form_title(self, row: Any) -> str:
        return "Settings" if row else "New board"

    def decorate(self, request: HttpRequest, rows: list[Any]) -> None:
        counts = columns.counts(caller_of(request).owner_id, rows)
        for board in rows:
            board.counts = counts[board.pk]

    def url_of(self, row: Board) -> str:
        return reverse("admin:board", args=[row.slug])

    def board(self, board: Board) -> str:
        return show.board_link(board)

    def short_name(self, board: Board) -> str:
        return board.slug

    def cards(self, board: Any) -> str:
        return f"{board.counts['done']:,} of {columns.to_do(board.counts):,} done"

    def create(self, change: Change, form: BoardForm) -> Board:
        values = form.edits
        agents = values.pop("agents")
        board = boards.create_board(change, **values)
        for agent in agents:
            boards.grant(change, agent, board)
        return board

    def save_form(self, request: Any, form: BoardForm, change: bool) -> Board:
        board: Board = super().save_form(request, form, change)
        for agent in visible(request, Agent).filter(name__in=form.edits.get("reviewers", ())):
            assigning.warn_of_missing_grants(request, agent, [board.pk])
        return board

    def edit(self, change: Change, board: Board, form: BoardForm) -> None:
        boards.edit_board(change, board, **form.edits)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        if request.method == "POST" and self.has_delete_permission(request):
            which = {"board": self.find(request, object_id).slug}
            if started := job.start_if_large(request, "delete_board", which, self.list_url()):
                return started
        return super().delete_view(request, object_id, extra_context)

    def consequences(self, row: Board) -> str:
        return (
            f"Its cards ({row.cards.count():,}) go too, with their comments and results, its grants and its links. "
            "Agents at work on it are told to stop. This cannot be undone."
        )
