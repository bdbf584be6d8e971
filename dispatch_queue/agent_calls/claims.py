"""An agent's calls on one card, each in a change of its own, with its owner's config applied."""

from collections.abc import Iterator
from contextlib import contextmanager

from agents.tokens import Caller
from boards import access, representations
from boards.lifecycle import claims, retries, runs
from core.change import Change, change
from core.errors import Conflict
from dispatch_queue import budgets
from dispatch_queue.models import Config


def claim(
    agent: Caller, card_id: str, lease_seconds: int | None = None, key: str = ""
) -> representations.Representation:
    with change(agent.owner_id, agent.actor) as current:
        lease_seconds = lease_seconds or Config.of(agent.owner_id).lease_seconds
        run_id = claims.claim(current, agent, card_id, lease_seconds, key)
        return representations.claims([run_id])[run_id]


def heartbeat(
    agent: Caller, card_id: str, run: str, lease_seconds: int | None = None
) -> representations.Representation:
    return {"run": run, "lease_expires_at": runs.heartbeat(agent, card_id, run, lease_seconds)}


def fail(
    agent: Caller, card_id: str, run: str, reason: str = "", cost: float | None = None
) -> representations.Representation:
    with _giving_back(agent, card_id, run, cost) as current:
        retries.fail(current, Config.of(agent.owner_id), agent, card_id, run, reason, cost)
        return _card_after(agent, card_id)


def release(
    agent: Caller, card_id: str, run: str, reason: str = "", cost: float | None = None
) -> representations.Representation:
    with _giving_back(agent, card_id, run, cost) as current:
        retries.release(current, agent, card_id, run, reason, cost)
        return _card_after(agent, card_id)


@contextmanager
def _giving_back(agent: Caller, card_id: str, run: str, cost: float | None) -> Iterator[Change]:
    """A change after which the cost counts against the budget, also if the call is refused as too late."""
    try:
        with _spending(agent, cost) as current:
            yield current
    except Conflict:
        if cost:
            with _spending(agent, cost) as current:
                retries.record_late_cost(current, agent, card_id, run, cost)
        raise


@contextmanager
def _spending(agent: Caller, cost: float | None) -> Iterator[Change]:
    with change(agent.owner_id, agent.actor) as current:
        yield current
        if cost:
            budgets.enforce(current, Config.of(agent.owner_id), [agent.agent_id])


def _card_after(agent: Caller, card_id: str) -> representations.Representation:
    # A repeated call may come after the agent has lost the board.
    return representations.card(access.find_card(agent, card_id).id)
