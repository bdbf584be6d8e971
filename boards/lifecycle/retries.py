"""Runs that come to nothing: failures, releases and expiry, and what they cost the card and the agent."""

from datetime import datetime, timedelta
from typing import Any, Protocol

from django.db.models import Q

from agents import scores
from agents.models import Agent
from boards.lifecycle import runs
from boards.lifecycle.reports import Report
from boards.models import Card, Hold
from core import sql
from core.change import DISPATCHER, Change

MAX_RELEASES = 10
_LONGEST_BACK_OFF = 6 * 3600
_FAILURES_REMEMBERED = 20
_SILENCE_SECONDS = 60
_LEASE_OVER = "Its lease ran out."

# The row lock makes a heartbeat that races with the sweep either win, or find its run ended.
_EXPIRED = """
SELECT id, claimed_at IS NOT NULL AS claimed FROM boards_run
WHERE ended_at IS NULL AND expires_at <= %(now)s AND owner_id = %(owner)s::int ORDER BY expires_at LIMIT 500
FOR NO KEY UPDATE
"""


class Rules(Protocol):
    """The part of an owner's config that applies here."""

    max_attempts: Any
    retry_seconds: Any
    breaker_failures: Any
    breaker_seconds: Any


def fail(change: Change, rules: Rules, report: Report) -> None:
    if runs.end_own(change, report, "failed"):
        _charge_failure(change, rules, report.card_id, report.agent.agent_id, report.text)


def release(change: Change, rules: Rules, report: Report, blameless: bool = False) -> None:
    """Gives a card back. It costs no attempt, and does not count at all if the agent has paused."""
    if not runs.end_own(change, report, "released"):
        return
    if blameless or Agent.objects.get(id=report.agent.agent_id).is_paused(change.now):
        return
    card = _card(report.card_id)
    card.releases += 1
    spent = card.releases >= MAX_RELEASES
    _note_setback(change, card, report.agent.agent_id, spent, f"Released {card.releases} times.")


def expire(change: Change, rules: Rules) -> None:
    due = sql.rows(_EXPIRED, owner=change.owner_id, now=change.now)
    for run in runs.end(change, [run.id for run in due if run.claimed], _LEASE_OVER, "expired", DISPATCHER):
        if not Agent.objects.get(id=run.agent_id).is_paused(change.now):
            _charge_failure(change, rules, run.card_id, run.agent_id, _LEASE_OVER)
    missed = runs.end(change, [run.id for run in due if not run.claimed], "It was not claimed.", "expired", DISPATCHER)
    for agent in Agent.objects.filter(id__in={run.agent_id for run in missed}):
        agent.silent = True
        agent.missed_offers += 1
        agent.silent_until = _after(change, _SILENCE_SECONDS, agent.missed_offers) if agent.webhook_url else None
        agent.save(update_fields=["silent", "missed_offers", "silent_until"])


def _charge_failure(change: Change, rules: Rules, card_id: str, agent_id: int, reason: str) -> None:
    agent, card = Agent.objects.get(id=agent_id), _card(card_id)
    repeated = card_id in agent.failed_cards
    # A tripped agent failing the same card again says nothing about the card.
    if not (agent.trips and repeated):
        card.attempts += 1
    spent = card.attempts >= rules.max_attempts
    card.due_at = None if spent else _after(change, rules.retry_seconds, card.attempts)
    last_words = reason.strip().rpartition("\n")[2][:200]
    _note_setback(change, card, agent_id, spent, f"Attempt {card.attempts} failed. {last_words}".strip())
    scores.count_outcomes("failed", [(agent_id, card.role)])

    if not repeated:
        agent.failed_cards = [*agent.failed_cards, card_id][-max(_FAILURES_REMEMBERED, rules.breaker_failures) :]
    resting = agent.tripped_until is not None and agent.tripped_until > change.now
    if len(agent.failed_cards) >= rules.breaker_failures and not resting:
        agent.trips += 1
        agent.tripped_until = _after(change, rules.breaker_seconds, agent.trips)
        change.record("agent.tripped", {"agent": agent.name, "until": agent.tripped_until}, actor=DISPATCHER)
        runs.end_where(change, Q(agent=agent), "The agent's breaker tripped.", offers_only=True)
    agent.save(update_fields=["failed_cards", "trips", "tripped_until"])


def _card(card_id: str) -> Card:
    return Card.objects.select_related("board").defer("body", "source", "board__context").get(id=card_id)


def _note_setback(change: Change, card: Card, agent_id: int, spent: bool, reason: str) -> None:
    card.failed_by = list({*card.failed_by, agent_id})
    card.returns_to = None
    if card.not_before and card.not_before > (card.due_at or change.now):
        card.due_at = card.not_before
    if spent:
        card.hold, card.hold_reason = Hold.ATTEMPTS, reason
        changes = {"hold": ["", card.hold], "hold_reason": ["", reason]}
        change.record("card.held", changes, board=card.board.slug, card=card.id, actor=DISPATCHER)
    card.save(update_fields=["attempts", "releases", "failed_by", "returns_to", "due_at", "hold", "hold_reason"])


def _after(change: Change, seconds: int, times: int) -> datetime:
    """The end of a back-off that starts at `seconds` and doubles each time."""
    doubled = seconds * 2 ** min(max(times - 1, 0), 20)
    return change.now + timedelta(seconds=max(seconds, min(doubled, _LONGEST_BACK_OFF)))
