"""Why a card waits, from the same snapshot that the pass reads."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from django.utils import timezone

from boards import eligibility, routing
from boards.eligibility import Reason, listed, moment
from boards.models import WAITING, Card, Dependency, Reservation
from boards.models.card import LANE_BASE
from dispatch_queue.models import Config
from dispatch_queue.scheduler import snapshot
from dispatch_queue.scheduler.snapshot import AgentState, BoardState

_MOST_AGENTS = 10


def reasons_for(owner_id: int, cards: Sequence[Card]) -> dict[str, list[Reason]]:
    """By card id, the weightiest first. A ready card has none. The number of queries does not grow with the cards."""
    now, config = timezone.now(), Config.of(owner_id)
    boards = {board.id: board for board in snapshot.boards(config)}
    agents = snapshot.agents(config, now)
    names: dict[int | None, str] = {agent.id: agent.name for agent in agents}
    found = eligibility.reasons(cards, now)
    unknown = defaultdict(list)
    for card_id, ref in Dependency.objects.filter(card__in=list(found), blocker=None).values_list("card", "ref"):
        unknown[card_id].append(ref)

    @cache
    def of_lane(board_id: int, lane: int) -> list[Reason]:
        board = boards[board_id]
        reasons = limit_reasons(config, board, list(boards.values()))
        if nobody := no_taker(board, lane, agents):
            return [nobody, *reasons]
        takers = snapshot.takers(board, lane, agents)
        if all(agent.obstacle for agent in takers):
            reasons += [snapshot.agent_obstacle(agent) for agent in takers[:_MOST_AGENTS]]
        return reasons

    for card in cards:
        reasons = found[card.id]
        if card.status == "in_progress" and card.claimed_by_id:
            reasons[:] = [Reason("claimed", f"{names.get(card.claimed_by_id)} is working on it.")]
        elif card.offered:
            reasons.append(
                Reason("offered", f"It is offered to {names.get(card.assignee_id)}, who has yet to claim it.")
            )
        elif card.status in WAITING:
            if card.reserved_until and card.reservation != Reservation.LAST:
                second = "an agent that has not failed it"
                who = names.get(card.returns_to, "its author") if card.reservation == Reservation.AUTHOR else second
                reasons.append(Reason("reserved", f"Until {moment(card.reserved_until)} it waits for {who}."))
            if not config.enabled:
                reasons.append(Reason("disabled", "Dispatch is switched off."))
            if not snapshot.in_config(config, boards[card.board_id]):
                reasons.append(Reason("board_not_in_config", "Its board is not among the config's boards."))
            said = {reason.code for reason in reasons}
            reasons += [reason for reason in of_lane(card.board_id, card.lane) if reason.code not in said]
        if refs := unknown.get(card.id):
            reasons.append(
                Reason("unknown_ref", f"No card on this board is {listed(refs)}, so that does not block it.")
            )
    return found


def limit_reasons(config: Config, board: BoardState, boards: list[BoardState]) -> list[Reason]:
    words = {
        "out_of_turn": "This board runs one card at a time.",
        "board_limit": f"The board is at its limit of {board.max_running} at once.",
        "review_limit": f"The board is at its limit of {board.max_in_review} in review or on their way there.",
        "owner_limit": f"The limit of {config.max_running} at once over all boards is reached.",
    }
    room = snapshot.board_limits(board) | {"owner_limit": snapshot.owner_room(config, boards)}
    return [Reason(code, words[code]) for code, left in room.items() if left < 1]


def no_taker(board: BoardState, lane: int, agents: list[AgentState]) -> Reason | None:
    """Why no agent may take this lane's cards, however long they wait."""
    if snapshot.takers(board, lane, agents):
        return None
    pinned, route = divmod(lane, LANE_BASE)
    name = next((agent.name for agent in agents if agent.id == pinned), "")
    routed = routing.agents_of(board.routing, route)
    if name and routed and name not in routed:
        return Reason("routing", f"It is pinned to {name}, but routing rule {route} allows only {listed(routed)}.")
    if name:
        return Reason("no_grant", f"It is pinned to {name}, who has no grant on '{board.slug}'.")
    if routed:
        return Reason(
            "no_grant", f"Routing rule {route} allows only {listed(routed)}, with no grant on '{board.slug}'."
        )
    return Reason("no_grant", f"No agent has a grant on '{board.slug}'.")


def why(card: Card) -> dict[str, list[dict[str, str]]]:
    return {"reasons": [reason._asdict() for reason in reasons_for(card.owner_id, [card])[card.id]]}
