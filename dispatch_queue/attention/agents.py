"""Agents that are stopped, or that a budget cannot stop."""

from collections.abc import Iterator
from datetime import datetime

from dispatch_queue.attention.items import Item
from dispatch_queue.scheduler.snapshot import AgentState, why_unavailable


def items(agents: list[AgentState], now: datetime) -> Iterator[Item]:
    for agent in agents:
        name, resume = agent.name, f"`dispatcher agent resume {agent.name}`"
        if agent.unavailable == "paused" and agent.blocked:
            detail = f"{name} cannot work. {agent.pause_reason[:1000]}".strip()
            yield _item("agent_blocked", agent, detail, f"Mend that on its machine, then {resume}.")
        if agent.trips:
            detail = (
                f"{name} failed or released several cards in a row. It gets one, ever more rarely, until it succeeds."
            )
            yield _item("agent_tripped", agent, detail, f"See its runs for the cause, mend it, then {resume}.")
        if agent.unavailable in ("cost_budget", "run_budget"):
            cure = f"Wait for 00:00 UTC, or raise its budget with `dispatcher agent edit {name}`."
            yield _item("budget_spent", agent, why_unavailable(agent).detail, cure, f":{now.date()}")
        if agent.omits_cost and agent.cost_left is not None:
            detail = f"{name} has a cost budget but reports no cost, so that budget will never stop it."
            yield _item("cost_unreported", agent, detail, "Have it report 'cost', or limit its runs per day instead.")


def _item(kind: str, agent: AgentState, detail: str, cure: str, occasion: str = "") -> Item:
    return Item(kind, f"{kind}:{agent.id}{occasion}", detail, agent=agent.name, cure=cure)
