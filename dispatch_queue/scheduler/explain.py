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
    unresolved = Dependency.objects.filter(card__in=list(found), blocker=None)
    for card_id, ref, board_id, from_board in unresolved.values_list("card", "ref", "board", "from_board"):
        unknown[card_id].append(f"{boards[board_id].slug}#{ref}" if from_board else ref)

    @cache
    def of_lane(board_id: int, lane: int) -> list[Reason]:
        board = boards[board_id]
        reasons = limit_reasons(config, board, list(boards.values()), snapshot.is_answering(lane))
        if nobody := no_taker(board, lane, agents):
            return [nobody, *reasons]
        takers = snapshot.takers(board, lane, agents)
        if all(agent.unavailable for agent in takers):
            reasons += [snapshot.why_unavailable(agent) for agent in takers[:_MOST_AGENTS]]
        return reasons

    for card in cards:
        reasons = found[card.id]
        if card.status == "in_progress" and card.claimed_by_id:
            reasons[:] = [Reason("claimed", f"{names.get(card.claimed_by_id)} is working on it.")]
        elif card.awaits_reviewer:
            reasons += _review_reasons(config, card, boards, agents)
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
        if card.asked_of:
            reasons.append(Reason("asked", f"Its question is with {card.asked_of}."))
        if refs := unknown.get(card.id):
            where = "" if any("#" in ref[1:] for ref in refs) else " on this board"
            reasons.append(Reason("unknown_ref", f"No card{where} is {listed(refs)}, so that does not block it."))
    return found


def _review_reasons(
    config: Config, card: Card, boards: dict[int, BoardState], agents: list[AgentState]
) -> list[Reason]:
    board = boards[card.board_id]
    if card.offered:
        return [Reason("with_reviewer", "It is with one of the board's reviewers.")]
    if not (reviewers := snapshot.reviewers(board, card.barred, agents)):
        return [Reason("no_reviewer", "No reviewer with a grant may review it, so it waits for a person.")]
    reasons = [Reason("awaits_reviewer", f"It waits for a review by {listed([agent.name for agent in reviewers])}.")]
    reasons += limit_reasons(config, board, list(boards.values()), read_only=True)
    if all(agent.unavailable for agent in reviewers):
        reasons += [snapshot.why_unavailable(agent) for agent in reviewers[:_MOST_AGENTS]]
    return reasons


def limit_reasons(config: Config, board: BoardState, boards: list[BoardState], read_only: bool = False) -> list[Reason]:
    words = {
        "out_of_turn": "This board runs one card at a time.",
        "board_limit": f"The board is at its limit of {board.max_running} at once.",
        "review_limit": f"The board is at its limit of {board.max_in_review} in review or on their way there.",
        "owner_limit": f"The limit of {config.max_running} at once over all boards is reached.",
    }
    room = snapshot.board_limits(board, read_only) | {"owner_limit": snapshot.owner_room(config, boards)}
    return [Reason(code, words[code]) for code, left in room.items() if left < 1]


def no_taker(board: BoardState, lane: int, agents: list[AgentState]) -> Reason | None:
    """Why no agent may take this lane's cards, however long they wait."""
    if snapshot.takers(board, lane, agents):
        return None
    pinned, route = divmod(lane, LANE_BASE)
    name = next((agent.name for agent in agents if agent.id == pinned), "")
    routed, rule = routing.agents_of(board, route), routing.swapped(route, board.common_rule)
    if name and routed and name not in routed:
        return Reason("routing", f"It is pinned to {name}, but routing rule {rule} allows only {listed(routed)}.")
    if name:
        return Reason("no_grant", f"It is pinned to {name}, who has no grant on '{board.slug}'.")
    if routed:
        return Reason("no_grant", f"Routing rule {rule} allows only {listed(routed)}, with no grant on '{board.slug}'.")
    return Reason("no_grant", f"No agent has a grant on '{board.slug}'.")


def why(card: Card) -> dict[str, list[dict[str, str]]]:
    return {"reasons": [reason._asdict() for reason in reasons_for(card.owner_id, [card])[card.id]]}
