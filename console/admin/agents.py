"""Agents, and what they are given: grants, tokens and scores."""

from itertools import product
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html

from agents import scores
from agents.models import Agent, Score, Token
from boards.access import Right
from boards.lifecycle import agents, boards, operator_actions
from boards.models import Board, Card, Grant
from console.admin.base import Screen, column
from console.admin.bulk import BulkScreen, Chosen
from console.admin.filters import name_filter
from console.forms.agents import AgentForm, GrantForm, ScoreForm
from console.owner import caller_of, may
from console.templatetags import console as show
from console.views.agent import connecting
from core.change import Change
from dispatch_queue import status


@admin.register(Agent)
class AgentScreen(BulkScreen):
    about = "An agent is a process of yours that takes cards: Claude Code, Codex, a script."
    symbol = "smart_toy"
    on_removal = "Its token stops working. Its running cards go back to wait, and cards pinned to it are held."
    form = AgentForm
    remove = staticmethod(agents.delete_agent)
    list_display = ("agent", "state", "doing", "model", "today", "heard_from")
    agent = column("Agent", "name", show.agent_link)
    heard_from = column("Heard from", "last_seen", show.ago)
    search_fields = ("name", "model")
    ordering = ("name",)
    actions = ("pause", "resume", "cancel_tasks")

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        folded = [] if obj else ["folded"]
        webhook = [("Webhook", {"fields": ("webhook_url",), "classes": folded})]
        return (
            (None, {"fields": ("model",) if obj else ("name", "boards", "model")}),
            ("In the team", {"fields": ("title", "reports_to"), "classes": folded}),
            ("Limits", {"fields": ("max_concurrent", "max_runs_per_day", "max_cost_per_day"), "classes": folded}),
            *(webhook if may(request, Right.OWN) else ()),
        )

    def decorate(self, request: HttpRequest, rows: list[Any]) -> None:
        states = {one["name"]: one for one in status.of_agents(caller_of(request).owner_id, [one.pk for one in rows])}
        rows[:] = [agent for agent in rows if agent.name in states]
        for agent in rows:
            agent.now = states[agent.name]

    def url_of(self, row: Agent) -> str:
        return reverse("admin:agent", args=[row.name])

    def state(self, agent: Any) -> str:
        return show.badge(agent.now["state"])

    def doing(self, agent: Any) -> str:
        for run in agent.now["cards"][:1]:
            return format_html(
                '<a class="named" href="{}"><span>{}</span></a>',
                reverse("admin:card", args=[run["card"]]),
                run["title"],
            )
        return ""

    def today(self, agent: Any) -> str:
        cost = agent.now["cost_today"]
        return f"{agent.now['runs_today']:,} runs" + (f", cost {cost:,.2f}" if cost else "")

    def create(self, change: Change, form: AgentForm) -> Agent:
        values = form.edits
        given = values.pop("boards")
        agent, token = agents.create_agent(change, **values)
        for board in given:
            boards.grant(change, agent, board)
        agent.new_token = token  # type: ignore[attr-defined]
        return agent

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        if not may(request, Right.OWN):
            return super().response_add(request, obj)
        return connecting(request, obj, obj.new_token)

    def edit(self, change: Change, agent: Agent, form: AgentForm) -> None:
        agents.edit_agent(change, agent, **form.edits)

    def _to_each(self, request: HttpRequest, chosen: Chosen, done: str, verb: Any) -> None:
        self.in_bulk(request, chosen, done, lambda change, rows: [verb(change, agent) for agent in rows])

    @admin.action(description="Pause")
    def pause(self, request: HttpRequest, chosen: Any) -> None:
        self._to_each(request, chosen, "Paused", agents.pause)

    @admin.action(description="Resume")
    def resume(self, request: HttpRequest, chosen: Any) -> None:
        self._to_each(request, chosen, "Resumed", agents.resume)

    @admin.action(description="Cancel tasks")
    def cancel_tasks(self, request: HttpRequest, chosen: Any) -> Any:
        if "confirmed" not in request.POST:
            text = "Every card that they have claimed, are offered or are pinned to is taken from them and held."
            return self.ask_first(request, chosen, "Cancel the tasks of", text)

        def cancel(change: Change, rows: QuerySet[Agent]) -> None:
            # All the long parts come before the first that locks the owner.
            for verb, agent in product((operator_actions.take_pinned_cards, operator_actions.cancel_tasks), rows):
                verb(change, agent)

        pinned = Card.objects.filter(assignee__in=chosen.rows.values("pk"), pinned=True)
        return self.in_bulk(request, chosen, "Cancelled the tasks of", cancel, cards=pinned)


@admin.register(Grant)
class GrantScreen(Screen):
    about = "An agent sees and takes only the cards of boards that it has a grant on."
    symbol = "key"
    on_removal = "The agent's offers and claims on that board end now."
    removal_words = ("Revoke the grant of", "Revoked the grant of")
    form = GrantForm
    remove = staticmethod(boards.revoke)
    list_display = ("who", "where", "may")
    who = column("Agent", "agent.name", show.agent_link)
    where = column("Board", "board", show.board_link)
    list_filter = (name_filter("board", Board, "board"), name_filter("agent", Agent, "agent"))
    list_select_related = ("agent", "board")
    ordering = ("agent__name", "board__slug")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ("scope",) if obj else ("agent", "board", "scope")

    def may(self, grant: Grant) -> str:
        return show.edit_link(grant, grant.get_scope_display())

    def create(self, change: Change, form: GrantForm) -> Grant:
        return boards.grant(change, **form.edits)

    def edit(self, change: Change, grant: Grant, form: GrantForm) -> None:
        boards.grant(change, grant.agent, grant.board, form.cleaned_data["scope"])


@admin.register(Score)
class ScoreScreen(Screen):
    about = "Of the agents that are free for a card with a role, the one whose model scores best gets it."
    symbol = "leaderboard"
    form = ScoreForm
    remove = staticmethod(scores.delete_score)
    list_display = ("for_model", "role", "score")
    search_fields = ("model", "role")
    ordering = ("role", "-score")
    sortable_by = ("for_model", "role", "score")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ("score",) if obj else ("model", "role", "score")

    @admin.display(description="Model", ordering="model")
    def for_model(self, score: Score) -> str:
        return show.edit_link(score, score.model)

    def create(self, change: Change, form: ScoreForm) -> Score:
        values = form.cleaned_data
        return scores.set_scores(change, [(values["model"], values["role"], values["score"])])[0]

    def edit(self, change: Change, score: Score, form: ScoreForm) -> None:
        scores.set_scores(change, [(score.model, score.role, form.cleaned_data["score"])])


@admin.register(Token)
class TokenScreen(Screen):
    about = "A token is shown once, and only its hash is kept. Rotating one ends the old one at once."
    symbol = "key"
    list_display = ("holder", "kind", "issued")
    issued = column("Issued", "created_at", show.ago)
    list_select_related = ("agent", "owner")
    ordering = ("-agent__name",)
    change_list_template = "console/tokens.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        """A member sees only the token of their own account."""
        if may(request, Right.OWN):
            return super().get_queryset(request)
        return Token.objects.filter(owner=caller_of(request).person_id, agent=None)

    def holder(self, token: Token) -> str:
        return show.agent_link(token.agent.name) if token.agent else f"{token.owner} (you)"

    @admin.display(description="May")
    def kind(self, token: Token) -> str:
        return "Work on the boards that it has grants on" if token.agent else "Do all that you can, through the API"
