"""An agent's calls on one card, each in a change of its own, with its owner's config applied."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db.models import Q

from agents.tokens import Caller
from boards import access, representations
from boards.lifecycle import claims, parking, questions, reports, retries, reviews, subtasks
from boards.lifecycle.reports import Report
from boards.models import Run
from boards.representations import Representation
from core.change import Change, change
from core.errors import Conflict, Refusal
from dispatch_queue import budgets
from dispatch_queue.models import Config


def claim(agent: Caller, card_id: str, lease_seconds: int | None = None, key: str = "") -> Representation:
    try:
        with change(agent.owner_id, agent.actor) as current:
            config = Config.of(agent.owner_id)
            run_id = claims.claim(current, agent, card_id, lease_seconds or config.lease_seconds, key)
            return representations.claims([run_id], config.max_cost_per_agent_per_day)[run_id]
    except Refusal:
        # An agent that slept through its lease has lost the card to another, which was still not the card's fault.
        slept = Q(card=card_id, agent=agent.agent_id, outlived=True, charged=True)
        if Run.objects.filter(slept).exists():
            with change(agent.owner_id, agent.actor) as current:
                retries.refund(current, slept)
        raise


def fail(agent: Caller, card_id: str, run: str, reason: str = "", **reported: Any) -> Representation:
    report = Report(agent, card_id, run, reason, **reported)
    return _give_back(report, lambda current, config: retries.fail(current, config, report))


def release(
    agent: Caller, card_id: str, run: str, reason: str = "", blameless: bool = False, **reported: Any
) -> Representation:
    report = Report(agent, card_id, run, reason, **reported)
    return _give_back(report, lambda current, config: retries.release(current, config, report, blameless))


def ask(agent: Caller, card_id: str, run: str, question: str, **reported: Any) -> Representation:
    report = Report(agent, card_id, run, question, **reported)
    return _give_back(report, lambda current, _: questions.ask(current, report))


def split(agent: Caller, card_id: str, run: str, parts: Sequence[subtasks.Subtask], **reported: Any) -> Representation:
    report = Report(agent, card_id, run, f"Split into: {'; '.join(part.title for part in parts)}", **reported)
    return _give_back(report, lambda current, _: subtasks.split(current, report, parts), may_park=False)


def give_verdict(
    agent: Caller, card_id: str, outcome: str, run: str, comment: str = "", seen: int | None = None, **reported: Any
) -> Representation:
    report = Report(agent, card_id, run, comment, **reported)
    return _give_back(report, lambda current, _: reviews.give_verdict(current, report, outcome, seen), may_park=False)


def _give_back(report: Report, verb: Callable[[Change, Config], None], may_park: bool = True) -> Representation:
    try:
        with _spending(report) as (current, config):
            if not (may_park and parking.park(current, report)):
                verb(current, config)
            # A repeated call may come after the agent has lost the board.
            return representations.card(access.find_card(report.agent, report.card_id).id)
    except Conflict as refusal:
        # The call came too late, but its cost was spent, and its saved work should be found.
        if refusal.extra.get("outcome") in ("expired", "cancelled"):
            with _spending(report) as (current, _):
                reports.record(current, report)
        raise


@contextmanager
def _spending(report: Report) -> Iterator[tuple[Change, Config]]:
    with change(report.agent.owner_id, report.agent.actor) as current:
        config = Config.of(current.owner_id)
        yield current, config
        if report.cost:
            budgets.enforce(current, config, [report.agent.agent_id])
