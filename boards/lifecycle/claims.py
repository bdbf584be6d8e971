"""Manual claims. They read no dispatch setting but the default lease, so they answer alike with dispatch on or off."""

from django.db.models import Q

from agents.tokens import Caller
from boards import access, eligibility
from boards.lifecycle import retries, runs
from boards.models import Card, Kind, Order, Outcome, Run, Update
from core.change import Change
from core.errors import Conflict


def claim(change: Change, agent: Caller, card_id: str, lease_seconds: int, key: str = "") -> str:
    """Claims a card for the agent, and returns the run's id. Repeating it returns the same run.

    The holder of a claim that has expired takes it up again this way, and the expiry then costs nothing.
    """
    if key and (earlier := Run.objects.filter(agent_id=agent.agent_id, idempotency_key=key).first()):
        if not runs.belongs(earlier, agent, card_id):
            raise Conflict("idempotency_key_reused", "This Idempotency-Key was used to claim another card.")
        if earlier.outcome:
            raise runs.refusal_for(earlier, agent, card_id, earlier.id)
        return earlier.id
    card = access.find_card(agent, card_id)
    live = Run.objects.filter(card=card, ended_at=None).first()
    if live and live.claimed_at:
        if live.agent_id == agent.agent_id:
            return live.id
        raise Conflict("already_claimed", f"{live.agent_name} has claimed this card.")
    if card.awaits_reviewer and (run_id := _claim_review(change, agent, card, live, (lease_seconds, key))):
        return run_id
    lapsed = Run.objects.filter(id=card.last_run, agent_id=agent.agent_id, outcome=Outcome.EXPIRED).first()
    # An agent that merely accepts a new offer of the card may have crashed on it. One that still beats has not.
    resumed = lapsed and (lapsed.outlived or not (live and live.agent_id == agent.agent_id)) and lapsed.id
    if resumed:
        retries.refund(change, Q(id=resumed))
        card.refresh_from_db(fields=["hold", "hold_reason"])
    if found := eligibility.reasons([card], change.now, by_hand=True)[card.id]:
        raise Conflict(found[0].code, found[0].detail)
    if card.pinned and card.assignee_id != agent.agent_id:
        raise Conflict("pinned", "This card is pinned to another agent.")
    offered = live and live.agent_id == agent.agent_id and live.id
    run_id = offered or _open_run(change, agent, card, contested=bool(live))
    runs.take(change, {run_id: (lease_seconds, key)}, new_work=not resumed, **({} if offered else {"manual": True}))
    if lapsed and resumed:
        _keep_updates(lapsed, run_id)
    return run_id


def _claim_review(change: Change, agent: Caller, card: Card, live: Run | None, terms: tuple[int, str]) -> str:
    """A review is claimed by hand only by the agent that is offered it, or whose lease on it has just run out."""
    last = card.runs.exclude(claimed_at=None).order_by("started_at").last()
    lapsed = last if last and (last.agent_id, last.outcome) == (agent.agent_id, Outcome.EXPIRED) else None
    if live and live.agent_id == agent.agent_id:
        run_id = live.id
    elif lapsed and agent.name in card.board.reviewers and agent.agent_id not in card.barred:
        run_id = _open_run(change, agent, card, contested=bool(live))
    else:
        return ""
    runs.take(change, {run_id: terms}, new_work=not lapsed)
    if lapsed:
        _keep_updates(lapsed, run_id)
    return run_id


def _keep_updates(lapsed: Run, run_id: str) -> None:
    Update.objects.filter(run=lapsed).update(run=run_id)
    Run.objects.filter(id=run_id).update(updates_given=lapsed.updates_given)


def _open_run(change: Change, agent: Caller, card: Card, contested: bool) -> str:
    in_line = card.board.order == Order.SEQUENTIAL and card.kind == Kind.WORK and not card.awaits_reviewer
    if contested or in_line:
        beaten = Q(board=card.board, kind=Kind.WORK) if in_line else Q(card=card)
        runs.end_where(change, beaten, f"{agent.name} claimed {card.ref}.", offers_only=True)
    return runs.open_runs(change, [runs.Offer(card.id, card.board.slug, agent.agent_id, agent.name)], 0)[0]
