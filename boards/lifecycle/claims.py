"""Manual claims. They read no dispatch setting but the default lease, so they answer alike with dispatch on or off."""

from django.db.models import Q

from agents.tokens import Caller
from boards import access, eligibility
from boards.lifecycle import runs
from boards.models import Order, Run
from core.change import Change
from core.errors import Conflict


def claim(change: Change, agent: Caller, card_id: str, lease_seconds: int, key: str = "") -> str:
    """Claims a card for the agent, and returns the run's id. Repeating it returns the same run."""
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
    if found := eligibility.to_any_claim([card], change.now)[card.id]:
        raise Conflict(found[0].code, found[0].detail)
    if card.pinned and card.assignee_id != agent.agent_id:
        raise Conflict("pinned", "This card is pinned to another agent.")
    if live and live.agent_id == agent.agent_id:
        runs.take(change, {live.id: (lease_seconds, key)})
        return live.id
    if live or card.board.order == Order.SEQUENTIAL:
        beaten = Q(board=card.board) if card.board.order == Order.SEQUENTIAL else Q(card=card)
        runs.end_where(change, beaten, f"{agent.name} claimed {card.ref}.", offers_only=True)
    [run_id] = runs.open_runs(change, [runs.Offer(card.id, card.board.slug, agent.agent_id, agent.name)], 0)
    runs.take(change, {run_id: (lease_seconds, key)}, manual=True)
    return run_id
