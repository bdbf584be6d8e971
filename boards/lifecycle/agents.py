"""Agents. These verbs live here, above the agents app, because most of them end runs."""

import base64
import secrets
from datetime import datetime
from typing import Any

from django.db.models import Q
from django.dispatch import Signal

from agents import tokens
from agents.models import Agent
from boards.lifecycle import locking, operator_actions, runs
from boards.lifecycle.cross_board import cycle_refusal
from boards.models import HANDED_IN, Card
from core import wakes
from core.change import Change, apply_fields, long_change
from core.errors import Conflict, Forbidden, Invalid

#: Sent with `url` before it is stored. A receiver refuses it by raising.
saving_webhook_url = Signal()

_CLEAN_SLATE = {"failed_cards": [], "trips": 0, "tripped_until": None, "silent": False, "silent_until": None}


def new_webhook_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def check_webhook_url(url: str) -> None:
    if url:
        saving_webhook_url.send(None, url=url)


def create_agent(change: Change, name: str, **values: Any) -> tuple[Agent, str]:
    """The agent and its token, which is not kept."""
    if name.lower() == "any":
        raise Invalid("'any' cannot name an agent: the assignee '@any' means every agent.")
    if Agent.objects.filter(owner_id=change.owner_id, name=name).exists():
        raise Conflict("exists", f"There is already an agent '{name}'.")
    agent = Agent(owner_id=change.owner_id, name=name, webhook_secret=new_webhook_secret(), **values)
    _check(agent)
    check_webhook_url(agent.webhook_url)
    agent.save()
    change.record("agent.created", {"agent": name})
    return agent, tokens.issue(change, agent.pk)


def edit_agent(change: Change, agent: Agent, **wanted: Any) -> None:
    if changes := apply_fields(agent, wanted):
        if "webhook_url" in changes:
            check_webhook_url(agent.webhook_url)
            # A URL can hold a credential. A new one also deserves a new try.
            changes["webhook_url"] = ["…" if url else "" for url in changes["webhook_url"]]
            changes |= apply_fields(agent, {"silent": False, "silent_until": None})
        if "reports_to" in changes:
            changes["reports_to"] = [manager and manager.name for manager in changes["reports_to"]]
        _check(agent)
        agent.save(update_fields=changes)
        change.record("agent.edited", {"agent": agent.name, **changes})
        if changes.keys() & {"max_runs_per_day", "max_cost_per_day"}:
            withdraw_for_new_budget(change, Q(agent=agent))
        change.frees_work = True


def end_all_runs(change: Change, **_: Any) -> None:
    """For an owner who was deactivated. It costs no card an attempt."""
    runs.end_where(change, Q(), "The owner's access was revoked.")


def withdraw_for_new_budget(change: Change, which: Q) -> None:
    """The pass that follows makes again those offers that the new budget allows."""
    runs.end_where(change, which, "The agent's budget changed.", offers_only=True)


def rotate_token(change: Change, agent: Agent) -> str:
    change.record("agent.token_rotated", {"agent": agent.name})
    return tokens.issue(change, agent.pk)


def rotate_webhook_secret(change: Change, agent: Agent) -> str:
    agent.webhook_secret = new_webhook_secret()
    agent.save(update_fields=["webhook_secret"])
    change.record("agent.webhook_secret_rotated", {"agent": agent.name})
    return agent.webhook_secret


def pause(change: Change, agent: Agent, until: datetime | None = None, reason: str = "", blocked: bool = False) -> None:
    """No offers until then, or until `resume`. Claims stay. With `blocked`, the agent needs a person meanwhile."""
    if until is not None and until <= change.now:
        raise Invalid("'until' is in the past.")
    if _overrules_a_person(change, agent):
        return
    agent.paused_by, agent.paused_until, agent.pause_reason, agent.blocked = change.actor, until, reason, blocked
    agent.save(update_fields=["paused_by", "paused_until", "pause_reason", "blocked"])
    change.record("agent.paused", {"agent": agent.name, "until": until, "reason": reason[:1000]})
    runs.end_where(change, Q(agent=agent), "The agent was paused.", offers_only=True)
    change.needs_a_person |= blocked


def resume(change: Change, agent: Agent) -> None:
    """Ends a pause. From a person, it also resets the breaker."""
    if _overrules_a_person(change, agent):
        raise Forbidden("A person paused this agent, so only a person can resume it.")
    wanted: dict[str, Any] = {"paused_by": "", "paused_until": None, "pause_reason": "", "blocked": False}
    if changes := apply_fields(agent, wanted if change.actor.startswith("agent:") else wanted | _CLEAN_SLATE):
        agent.save(update_fields=changes)
        change.record("agent.resumed", {"agent": agent.name})
        change.frees_work = True


@long_change
def delete_agent(change: Change, agent: Agent) -> None:
    """Its running cards go back to the pool. Those pinned to it are held, as nobody else was meant to take them."""
    # An agent may have very many cards and runs, so those that are not running go before the owner is locked.
    its_own = Card.objects.filter(Q(assignee=agent) | Q(claimed_by=agent), owner_id=change.owner_id)
    finished = locking.lock_for(change, its_own).filter(status__in=HANDED_IN)
    operator_actions.take_pinned_cards(change, agent)
    agent.runs.filter(card__in=finished).exclude(ended_at=None).update(agent=None)
    finished.filter(assignee=agent, claimed_by=agent).update(assignee=None, pinned=False, claimed_by=None)
    change.lock()
    runs.end_where(change, Q(agent=agent), "The agent was deleted.")
    operator_actions.cancel_tasks(change, agent)
    Card.objects.filter(assignee=agent, pinned=True).update(assignee=None, pinned=False)
    change.record("agent.deleted", {"agent": agent.name})
    change.wake_keys.add(wakes.agent_key(agent.pk))
    agent.delete()


def _refuse_a_cycle(agent: Agent) -> None:
    rows = Agent.objects.filter(owner_id=agent.owner_id).values_list("id", "name", "reports_to")
    team = {agent_id: (name, manager) for agent_id, name, manager in rows}
    line, above = [agent.name], agent.reports_to_id
    if above not in team:
        raise Invalid("reports_to: there is no such agent.")
    while above is not None:
        line.append(team[above][0])
        if above == agent.pk:
            raise cycle_refusal(line)
        above = team[above][1]


def _check(agent: Agent) -> None:
    if agent.reports_to_id:
        _refuse_a_cycle(agent)
    agent.clean_fields(exclude=[field.name for field in Agent._meta.fields if not field.editable or field.is_relation])


def _overrules_a_person(change: Change, agent: Agent) -> bool:
    return change.actor.startswith("agent:") and agent.is_paused(change.now) and agent.paused_by != change.actor
