"""Runs that come to nothing: failures, releases and expiry, and what they cost the card and the agent.

Only the card's own fault should cost it an attempt. What costs none has another bound, or is shown to a person.
"""

from datetime import datetime, timedelta
from typing import Any, Protocol

from django.db.models import Exists, F, OuterRef, Q

from agents import scores
from agents.models import Agent, Record
from boards import routing
from boards.lifecycle import answers, reviews, runs, uptime
from boards.lifecycle.reports import Report
from boards.models import Card, Hold, Kind, Outcome, Reservation, Run
from core import sql
from core.change import DISPATCHER, Change

MAX_RELEASES = 10
MAX_INTERRUPTIONS = 20
#: How long a card's last attempt waits for a second agent, if one has been heard from within `_HEARD_WITHIN`.
SECOND_AGENT_WAIT = timedelta(minutes=30)
_HEARD_WITHIN = timedelta(hours=1)
_STEP_ASIDE_SECONDS = 3600
_LONGEST_BACK_OFF = 6 * 3600
_FAILURES_REMEMBERED = 20
_SILENCE_SECONDS = 60
_LEASE_OVER = "Its lease ran out."
_CARD_FIELDS = (
    *("attempts", "releases", "pauses", "interruptions", "failed_by", "returns_to", "due_at", "hold", "hold_reason"),
    *("reservation", "reserved_until"),
)

# The row lock makes a heartbeat that races with the sweep either win, or find its run ended.
# An agent whose token was replaced or revoked during its claim could not have renewed it.
_EXPIRED = f"""
SELECT id, claimed_at IS NOT NULL AS claimed,
       NOT EXISTS (SELECT FROM agents_token t JOIN auth_user u ON u.id = t.owner_id
                   WHERE t.agent_id = r.agent_id AND u.is_active
                     AND t.created_at <= r.expires_at - r.lease_seconds * interval '1 second') AS locked_out
FROM boards_run r
WHERE ended_at IS NULL AND expires_at <= {uptime.EXPIRED_BY} AND owner_id = %(owner)s::int
  AND board_id <> ALL(%(busy)s::bigint[])
ORDER BY expires_at LIMIT 500 FOR NO KEY UPDATE
"""


class Rules(Protocol):
    """The part of an owner's config that applies here."""

    agents: Any
    max_attempts: Any
    retry_seconds: Any
    breaker_failures: Any
    breaker_seconds: Any


def fail(change: Change, rules: Rules, report: Report) -> None:
    if not runs.end_own(change, report, Outcome.FAILED):
        return
    agent, card = Agent.objects.get(id=report.agent.agent_id), _card(report.card_id)
    if card.kind == Kind.ANSWER:
        answers.pass_on(change, card)
    else:
        _charge(change, rules, agent, card, report.run_id, report.text)


def release(change: Change, rules: Rules, report: Report, blameless: bool = False) -> None:
    """Gives a card back, at no cost in attempts."""
    if not runs.end_own(change, report, Outcome.RELEASED):
        return
    agent, card = Agent.objects.get(id=report.agent.agent_id), _card(report.card_id)
    if card.awaits_reviewer:
        _release_review(change, rules, agent, card, blameless)
        return
    if agent.is_paused(change.now):
        card.pauses += 1
        if card.pauses > 1:
            _step_aside(card, agent, agent.paused_until or change.now, card.pauses - 1)
    elif blameless:
        card.interruptions += 1
        if card.interruptions >= MAX_INTERRUPTIONS:
            _hold(change, card, f"Interrupted {card.interruptions} times. {_last_line(report.text)}")
    else:
        # One release says little. Taking the same card again only to release it says that something is wrong.
        again = agent.pk in card.failed_by
        card.releases += not (agent.trips and again)
        if card.releases >= MAX_RELEASES:
            _hold(change, card, f"Released {card.releases} times.")
        elif again:
            _step_aside(card, agent, change.now, card.releases - 1)
        if again or agent.trips:
            _count_against(change, rules, agent, card.id)
        card.failed_by, card.returns_to = list({*card.failed_by, agent.pk}), None
    _save(change, card)


def _release_review(change: Change, rules: Rules, agent: Agent, card: Card, blameless: bool) -> None:
    if not (blameless or agent.is_paused(change.now)):
        _miss_review(change, rules, agent, card)
        return
    card.interruptions += 1
    card.save(update_fields=["interruptions"])
    if card.interruptions >= MAX_INTERRUPTIONS:
        reviews.pass_to_person(change, card, f"It was interrupted {card.interruptions} times.")


def _miss_review(change: Change, rules: Rules, agent: Agent, card: Card) -> None:
    reviews.no_verdict(change, card, agent)
    _count_against(change, rules, agent, card.id)


def expire(change: Change, rules: Rules) -> None:
    due = sql.rows(_EXPIRED, owner=change.owner_id, now=change.now, busy=list(change.busy_boards))
    locked_out = {run.id for run in due if run.locked_out}
    for run in runs.end(change, [run.id for run in due if run.claimed], _LEASE_OVER, "expired", DISPATCHER):
        agent = Agent.objects.get(id=run.agent_id)
        if not (run.id in locked_out or agent.is_paused(change.now)):
            _charge(change, rules, agent, _card(run.card_id), run.id, _LEASE_OVER)
    missed = runs.end(change, [run.id for run in due if not run.claimed], "It was not claimed.", "expired", DISPATCHER)
    for agent in Agent.objects.filter(id__in={run.agent_id for run in missed}):
        agent.silent = True
        agent.missed_offers += 1
        agent.silent_until = _after(change.now, _SILENCE_SECONDS, agent.missed_offers) if agent.webhook_url else None
        agent.save(update_fields=["silent", "missed_offers", "silent_until"])


def refund(change: Change, which: Q) -> None:
    """Undoes what these expired claims cost: their agent turns out to have been cut off or asleep, not dead."""
    charged = Run.objects.filter(which, outcome=Outcome.EXPIRED, charged=True, card__isnull=False, agent__isnull=False)
    for run_id, card_id, agent_id in charged.values_list("id", "card", "agent"):
        agent, card = Agent.objects.get(id=agent_id), _card(card_id)
        # Without a bound, two agents that always outlast their leases would take a card from each other for ever.
        if card.interruptions >= MAX_INTERRUPTIONS:
            continue
        Run.objects.filter(id=run_id).update(charged=False)
        Record.objects.filter(agent=agent, role=card.role, failed__gt=0).update(failed=F("failed") - 1)
        card.interruptions += 1
        card.attempts, card.due_at = max(0, card.attempts - 1), None
        if card.hold == Hold.ATTEMPTS:
            card.hold = card.hold_reason = ""
        if not card.runs.filter(agent=agent, charged=True).exists():
            card.failed_by = [other for other in card.failed_by if other != agent_id]
            if card_id in agent.failed_cards:
                agent.failed_cards.remove(card_id)
                agent.trips, agent.tripped_until = max(0, agent.trips - 1), None
                agent.save(update_fields=["failed_cards", "trips", "tripped_until"])
        _save(change, card)
        change.record("card.attempt_refunded", {"run": run_id}, board=card.board.slug, card=card_id, actor=DISPATCHER)
        change.frees_work = True


def _charge(change: Change, rules: Rules, agent: Agent, card: Card, run_id: str, reason: str) -> None:
    if card.awaits_reviewer:
        _miss_review(change, rules, agent, card)
        return
    # A tripped agent failing the same card again says nothing about the card.
    if not (agent.trips and card.id in agent.failed_cards):
        card.attempts += 1
        Run.objects.filter(id=run_id).update(charged=True)
    card.failed_by, card.returns_to = list({*card.failed_by, agent.pk}), None
    if card.attempts >= rules.max_attempts:
        _hold(change, card, f"Attempt {card.attempts} failed. {_last_line(reason)}")
    else:
        card.due_at = _after(change.now, rules.retry_seconds, card.attempts)
        if card.attempts == rules.max_attempts - 1 and _has_a_second_agent(change, rules, card):
            card.reservation, card.reserved_until = Reservation.OTHERS, card.due_at + SECOND_AGENT_WAIT
    _save(change, card)
    scores.count_outcomes("failed", [(agent.pk, card.role)])
    _count_against(change, rules, agent, card.id)


def _has_a_second_agent(change: Change, rules: Rules, card: Card) -> bool:
    """Whether an agent that may take the card, and has not failed it, has been heard from."""
    if card.pinned:
        return False
    working = Exists(Run.objects.filter(agent=OuterRef("pk"), ended_at=None, claimed_at__isnull=False))
    others = Agent.objects.filter(working | Q(last_seen__gt=change.now - _HEARD_WITHIN), grants__board=card.board)
    return any(
        routing.allows(card.board, card.route, name) and (rules.agents is None or name in rules.agents)
        for name in others.exclude(id__in=card.failed_by).values_list("name", flat=True)
    )


def _count_against(change: Change, rules: Rules, agent: Agent, card_id: str) -> None:
    """Trips the agent's breaker if it has now failed enough different cards in a row."""
    if card_id not in agent.failed_cards:
        agent.failed_cards = [*agent.failed_cards, card_id][-max(_FAILURES_REMEMBERED, rules.breaker_failures) :]
    resting = agent.tripped_until is not None and agent.tripped_until > change.now
    if len(agent.failed_cards) >= rules.breaker_failures and not resting:
        agent.trips += 1
        agent.tripped_until = _after(change.now, rules.breaker_seconds, agent.trips)
        change.record("agent.tripped", {"agent": agent.name, "until": agent.tripped_until}, actor=DISPATCHER)
        runs.end_where(change, Q(agent=agent), "The agent's breaker tripped.", offers_only=True)
    agent.save(update_fields=["failed_cards", "trips", "tripped_until"])


def _step_aside(card: Card, agent: Agent, start: datetime, times: int) -> None:
    """Lets the agent's other cards go first for a while, so that one which it keeps giving back cannot starve them."""
    card.failed_by, card.returns_to = list({*card.failed_by, agent.pk}), None
    card.reservation, card.reserved_until = Reservation.LAST, _after(start, _STEP_ASIDE_SECONDS, times)


def _hold(change: Change, card: Card, reason: str) -> None:
    card.hold, card.hold_reason = Hold.ATTEMPTS, reason.strip()
    changes = {"hold": ["", card.hold], "hold_reason": ["", card.hold_reason]}
    change.record("card.held", changes, board=card.board.slug, card=card.id, actor=DISPATCHER)
    change.needs_a_person = True


def _card(card_id: str) -> Card:
    return Card.objects.select_related("board").defer("body", "source", "board__context").get(id=card_id)


def _save(change: Change, card: Card) -> None:
    if card.not_before and card.not_before > (card.due_at or change.now):
        card.due_at = card.not_before
    card.save(update_fields=_CARD_FIELDS)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2][:200]


def _after(start: datetime, seconds: int, times: int) -> datetime:
    """The end of a back-off that is `seconds` long the first time, and doubles with each further one."""
    doubled = seconds * 2 ** min(max(times - 1, 0), 20)
    return start + timedelta(seconds=max(seconds, min(doubled, _LONGEST_BACK_OFF)))
