"""One agent, and how to connect it."""

from datetime import UTC, datetime, time, timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils import timezone

from agents.models import Agent
from boards import access
from boards.access import Right
from boards.lifecycle import agents, operator_actions
from boards.models import Card, Run
from console import commands
from console.columns import BRIEF
from console.forms.agents import PauseForm
from console.owner import button, caller_of, cleaned, visible, writing
from console.pages import live, page
from core.change import is_long
from dispatch_queue import status
from dispatch_queue.models import Config
from harness.clients import CLIENTS

RUNS_SHOWN = 15


@live
def detail(request: HttpRequest, name: str) -> TemplateResponse:
    agent = access.find_agent(caller_of(request).owner_id, name)
    # Ended runs are indexed by owner and time, not by agent, so only the last week is searched.
    ended = visible(request, Run).filter(agent=agent, ended_at__gt=timezone.now() - timedelta(days=7))
    runs = list(ended.defer("result", "reason").order_by("-ended_at")[:RUNS_SHOWN])
    cards = Card.objects.only(*BRIEF).in_bulk({run.card_id for run in runs})
    return page(
        request,
        "agent",
        title=name,
        agent=agent,
        now=_now(agent),
        is_paused=agent.is_paused(timezone.now()),
        config=Config.of(agent.owner_id),
        budgets_reset=datetime.combine(timezone.now().date() + timedelta(days=1), time(), UTC),
        runs=[(run, cards.get(run.card_id)) for run in runs],
        manager=visible(request, Agent).filter(reports=agent).values_list("name", flat=True).first(),
        reports=agent.reports.order_by("name").values_list("name", flat=True)[:RUNS_SHOWN],
        grants=agent.grants.select_related("board").order_by("board__slug"),
        records=agent.records.order_by("-completed")[:RUNS_SHOWN],
    )


def connecting(request: HttpRequest, agent: Agent, token: str) -> HttpResponse:
    """The one page that ever shows this token. It answers the POST itself, so the token is in no session or URL."""
    command, url = partial(commands.as_agent, request, token), settings.PUBLIC_URL
    return page(
        request,
        "connect",
        title=f"Connect {agent}",
        agent=agent,
        token=token,
        work=command("work", "--url", url, "--"),
        clients=[(client, command("connect", name, "--url", url)) for name, client in CLIENTS.items()],
        onward=reverse("admin:index") if "setup" in request.GET else reverse("admin:agent", args=[agent.name]),
    )


def _now(agent: Agent) -> dict[str, Any]:
    return next(iter(status.of_agents(agent.owner_id, [agent.pk])), {})


def _after_resuming(agent: Agent) -> str:
    if reason := _now(agent)["detail"]:
        return f"Resumed, but it gets no offer yet: {reason}"
    if not Config.of(agent.owner_id).enabled:
        return "Resumed, but it gets no offer while dispatch is off."
    return f"{agent} gets offers again." if agent.grants.exists() else "Resumed, but it has no grant on any board."


@button
def act(request: HttpRequest, name: str, verb: str) -> str | HttpResponse:
    right = Right.OWN if verb in ("token", "webhook-secret") else Right.MANAGE
    with writing(request, right, long=verb == "cancel-tasks" and is_long(operator_actions.cancel_tasks)) as change:
        agent = access.find_agent(change.owner_id, name)
        match verb:
            case "pause":
                values = cleaned(PauseForm(request.POST))
                until = change.now + timedelta(minutes=values["minutes"]) if values["minutes"] else None
                agents.pause(change, agent, until, values["reason"])
                return f"{agent} is paused. It keeps the cards that it has claimed."
            case "resume":
                agents.resume(change, agent)
                return _after_resuming(agent)
            case "cancel-tasks":
                requeue = request.POST.get("then") == "requeue"
                count = operator_actions.cancel_tasks(change, agent, requeue=requeue)
                return f"Cards taken from {agent} and {'put back to wait' if requeue else 'held'}: {count:,}."
            case "token":
                return connecting(request, agent, agents.rotate_token(change, agent))
            case "webhook-secret":
                secrets = {"Webhook secret": agents.rotate_webhook_secret(change, agent)}
                onward = reverse("admin:agent", args=[name])
                return page(request, "secrets", title=f"The webhook secret of {agent}", secrets=secrets, onward=onward)
    raise Http404
