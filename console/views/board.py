"""One board's tabs."""

from pathlib import Path
from typing import Any

from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.views.decorators.http import require_safe

from agents.models import Agent
from boards import access
from boards.access import Right
from boards.importers.exporting import EXPORT_FORMATS, as_download
from boards.lifecycle import boards
from boards.models import Board, Card, Grant, Run, Scope
from boards.ordering import progress_of
from bus import identity, installing, lifecycle
from bus.models import Project
from bus.repos import entries
from bus.repos.git_status import git_status
from console import assigning, columns, commands
from console import plan as plans
from console.owner import button, caller_of, came_from, visible, without_queueing, writing
from console.pages import live, page
from console.templatetags.console import as_json
from console.views import job
from core.errors import Conflict, Invalid
from dispatch_queue import bulk
from dispatch_queue.models import Config
from dispatch_queue.scheduler import explain, snapshot
from harness import git

CARDS_PER_COLUMN = 20


def _board(request: HttpRequest, slug: str) -> Board:
    return access.find_board(caller_of(request), slug)


def _tab(request: HttpRequest, board: Board, name: str, **context: Any) -> TemplateResponse:
    return page(request, f"board/{name}", title=str(board), board=board, **context)


def _dispatch_state(board: Board, config: Config) -> dict[str, Any]:
    everything = snapshot.boards(config)
    own = [one for one in everything if one.id == board.pk]
    if not own:
        raise Http404
    return {
        "enabled": config.enabled,
        "in_config": snapshot.in_config(config, own[0]),
        "gate": own[0].gate,
        "limits": [
            one.detail for one in explain.limit_reasons(config, own[0], everything) if one.code != "out_of_turn"
        ],
        "ready": Card.objects.filter(snapshot.ready(config, own)).count(),
        "last_pass": config.last_pass_at,
    }


@live
def kanban(request: HttpRequest, slug: str) -> TemplateResponse:
    board = _board(request, slug)
    counts = columns.counts(board.owner_id, [board])[board.pk]
    shown = columns.heads(board, CARDS_PER_COLUMN)
    cards: list[Any] = [card for some in shown.values() for card in some]
    reasons = explain.reasons_for(board.owner_id, [*shown["waiting"], *shown["held"]])
    names = dict(visible(request, Agent).values_list("id", "name"))
    live_runs = Run.objects.filter(card__in=[*shown["running"], *shown["review"]], ended_at=None)
    runs = {run.card_id: run for run in live_runs.only("card", "agent_name", "claimed_at")}
    parents = {
        one.id: one
        for one in visible(request, Card).filter(id__in=[card.parent_id or "" for card in cards]).only("key", "title")
    }
    for card in cards:
        card.reasons, card.agent = reasons.get(card.id), names.get(card.assignee_id)
        card.run, card.part_of = runs.get(card.id), parents.get(card.parent_id)
    shown_columns = [
        {
            "name": name,
            "title": column.title,
            "cards": shown[name],
            "count": counts[name],
            "more": counts[name] - len(shown[name]),
        }
        for name, column in columns.COLUMNS.items()
        if counts[name] or name not in ("held", "review", "cancelled") or (name == "review" and board.review)
    ]
    now = _dispatch_state(board, Config.of(board.owner_id))
    return _tab(request, board, "kanban", columns=shown_columns, counts=counts, total=counts.total(), now=now)


@live
def plan(request: HttpRequest, slug: str) -> TemplateResponse:
    board = _board(request, slug)
    gate = progress_of([board.pk])[board.pk].gate
    return _tab(request, board, "plan", picture=plans.picture(board, gate), gate=gate)


@require_safe
def routing(request: HttpRequest, slug: str) -> HttpResponse:
    board = _board(request, slug)
    scopes = dict(board.grants.values_list("agent", "scope"))
    agents = [
        (name, scopes.get(pk, "")) for pk, name in visible(request, Agent).order_by("name").values_list("id", "name")
    ]
    granted = {name for name, scope in agents if scope}
    return _tab(request, board, "routing", agents=agents, granted=granted, scopes=Scope.choices)


def _reroute(request: HttpRequest, board: Board, rules: list[dict[str, Any]]) -> str | HttpResponse:
    arguments = {"board": board.slug, "routing": rules, "earlier": board.routing}
    if started := job.start_if_large(request, "rebalance", arguments, came_from(request)):
        return started
    with without_queueing():
        count = bulk.perform(caller_of(request), "rebalance", arguments)["changed"]
    return f"Routing is saved. Unfinished cards that now go to other agents: {count:,}."


@button
def add_rule(request: HttpRequest, slug: str) -> str | HttpResponse:
    by = "title" if request.POST.get("by") == "title" else "label"
    text, agents = request.POST.get("text", "").strip(), request.POST.getlist("agents")
    if not text or not agents:
        raise Invalid(f"A rule needs a {by} to look for, and at least one agent.")
    board = _board(request, slug)
    outcome = _reroute(request, board, [*board.routing, {by: text, "agents": agents}])
    for agent in visible(request, Agent).filter(name__in=agents):
        assigning.warn_of_missing_grants(request, agent, [board.pk])
    return outcome


@button
def move_rule(request: HttpRequest, slug: str, verb: str) -> str | HttpResponse:
    if verb not in ("up", "remove"):
        raise Http404
    board = _board(request, slug)
    rules = list(board.routing)
    # The list may have changed since the page was drawn, so a rule's number only tells its copies apart.
    found = [at for at, rule in enumerate(rules) if as_json(rule) == request.POST.get("rule")]
    if len(found) > 1:
        found = [at for at in found if str(at) == request.GET.get("at")]
    if not found:
        raise Conflict("gone", "That rule is no longer there.")
    rule = rules.pop(found[0])
    if verb == "up":
        rules.insert(max(0, found[0] - 1), rule)
    return _reroute(request, board, rules)


@button
def set_grant(request: HttpRequest, slug: str) -> str:
    scope = request.POST.get("scope", "")
    if scope not in ("", *Scope.values):
        raise Invalid(f"A scope is one of {', '.join(Scope.values)}.")
    with writing(request) as change:
        board, agent = _board(request, slug), access.find_agent(change.owner_id, request.POST.get("agent", ""))
        if scope:
            boards.grant(change, agent, board, scope)
            return f"{agent} has a grant on {board}."
        for given in Grant.objects.filter(agent=agent, board=board):
            boards.revoke(change, given)
        return f"{agent} has no grant on {board} now."


@require_safe
def repos(request: HttpRequest, slug: str) -> HttpResponse:
    """Not live: each repo costs a run of git."""
    board = _board(request, slug)
    address = entries.address_of(board)
    found = [
        {"path": repo.path, "state": _entry_state(Path(repo.path), slug, address), "git": git_status(repo)}
        for repo in board.repos.order_by("path")
    ]
    command = commands.on_the_server(request, "link", ".", "--board", slug, f"--owner={caller_of(request).name}")
    project, variable = Project.objects.filter(board=board).first(), installing.variable_of(slug)
    return _tab(request, board, "repos", repos=found, project=project, command=command, variable=variable)


def _entry_state(folder: Path, slug: str, address: installing.Address) -> str:
    """A tracked file takes its token from the agent's environment, and the server cannot see whether that one works."""
    state = installing.state_in(folder, slug, address)
    is_indirect = state == installing.State.INSTALLED and git.is_tracked(folder / installing.FILE)
    return "needs_its_variable" if is_indirect else state.value


@button
def mint_bus_token(request: HttpRequest, slug: str) -> HttpResponse:
    with writing(request, Right.OWN) as change:
        board = _board(request, slug)
        if "first" in request.POST and Project.objects.filter(board=board).exists():
            raise Conflict("exists", "An address was made meanwhile, and it still works. Rotate it to get a new one.")
        token = lifecycle.mint_token(change, board)
    secrets = {"MCP server URL": identity.url_of(token)}
    if any(git.is_tracked(Path(repo.path, installing.FILE)) for repo in board.repos.all()):
        secrets["For repos whose .mcp.json git tracks"] = f"export {installing.variable_of(slug)}={token}"
    onward = reverse("admin:board_repos", args=[slug])
    return page(request, "secrets", title=f"The bus address of {board}", secrets=secrets, onward=onward)


@require_safe
def export(request: HttpRequest, slug: str, extension: str) -> FileResponse:
    board = _board(request, slug)
    if extension not in EXPORT_FORMATS:
        raise Http404
    return as_download(board, extension)
