"""Cards that are ready, and that nobody will come for."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q

from boards.eligibility import listed
from boards.models import Card, Kind, Run
from boards.models.card import LANE_BASE
from dispatch_queue.attention.items import MOST, Item
from dispatch_queue.models import Config
from dispatch_queue.scheduler import explain, snapshot
from dispatch_queue.scheduler.snapshot import AgentState, BoardState

# `last_seen` is written only now and then, and a long poll can last most of a minute.
_SHORTEST_ABSENCE = 90


class _Trouble(NamedTuple):
    kind: str
    cause: str
    #: With `{cards}` for the cards that it concerns.
    words: str
    cure: str


def items(config: Config, boards: list[BoardState], agents: list[AgentState], now: datetime) -> Iterator[Item]:
    idle = [board for board in boards if board.lanes and not board.working]
    if not config.enabled and idle:
        detail = f"Cards are ready on {listed([board.slug for board in idle])}, but dispatch is switched off."
        cure = "Switch it on: `dispatcher dispatch --enable`."
        yield Item("stalled", "stalled:disabled", detail, cure=cure, cause="disabled")
    for board in [board for board in idle if config.enabled and not snapshot.in_config(config, board)][:MOST]:
        detail = f"Cards are ready on '{board.slug}', but it is not among the config's boards."
        cure = "Add it to the config's boards, or `dispatcher dispatch --enable --all-boards`."
        yield Item("stalled", f"stalled:board:{board.id}", detail, board.slug, cure=cure, cause="board_not_in_config")
    yield from _lanes(config, {board.id: board for board in boards if snapshot.in_config(config, board)}, agents, now)


def without_reviewer(config: Config, boards: list[BoardState], agents: list[AgentState], now: datetime) -> Q:
    """Matches the cards that wait for an agent's review which will not come."""
    staffed = {board.id: board for board in boards if board.reviewers}
    waiting = Card.objects.filter(board__in=staffed, status="in_review", awaits_reviewer=True)
    found, granted = Q(pk__in=[]), _by_board(agents)
    for board_id, barred in waiting.values_list("board", "barred").distinct():
        board = staffed[board_id]
        dispatched = config.enabled and snapshot.in_config(config, board)
        if not dispatched or _trouble(config, board, 0, snapshot.reviewers(board, barred, granted[board_id]), now):
            found |= Q(board=board_id, barred=barred)
    return found


def _lanes(config: Config, boards: dict[int, BoardState], agents: list[AgentState], now: datetime) -> Iterator[Item]:
    """One item for each lane, naming its first card: its other cards have the same cause and cure."""
    # An agent that is not there is offered cards too, which must not hide them from this list until the offers expire.
    offers = Run.objects.filter(
        board__in=[one.id for one in boards.values() if one.runs], ended_at=None, claimed_at=None
    ).exclude(kind=Kind.REVIEW)
    offered = {row[1:]: row[0] for row in offers.values_list("card", "board", "card__stage", "card__lane")}
    lanes = [(board.id, stage, lane) for board in boards.values() for stage, lane in board.lanes]
    troubles: dict[tuple[int, int], _Trouble] = {}
    heads, granted, by_id = [], _by_board(agents), {agent.id: [agent] for agent in agents}
    for board_id, stage, lane in (*lanes, *offered):
        if len(troubles) >= MOST or (board_id, lane) in troubles:
            continue
        among = by_id.get(lane // LANE_BASE) or granted[board_id]
        if trouble := _trouble(config, boards[board_id], lane, among, now):
            troubles[board_id, lane] = trouble
            queued = Q(board=board_id, stage=stage, lane=lane, candidate=True, offered=False)
            which = Q(id=offered[board_id, stage, lane]) if (board_id, stage, lane) in offered else queued
            first = Card.objects.filter(which).order_by("-rank", "created_at", "id")
            heads.append(first.values_list("board", "lane", "id", "key", "title")[:1])
    for board_id, lane, card_id, key, title in heads[0].union(*heads[1:], all=True) if heads else ():
        if trouble := troubles.get((board_id, lane)):
            kind, cause, words, cure = trouble
            detail = words.replace("{cards}", f"'{f'{key} {title}'.strip()}' or cards like it", 1)
            yield Item(kind, f"{kind}:{board_id}:{lane}", detail, boards[board_id].slug, card_id, None, cure, cause)


def _by_board(agents: list[AgentState]) -> defaultdict[int, list[AgentState]]:
    granted = defaultdict(list)
    for agent in agents:
        for board_id in agent.boards:
            granted[board_id].append(agent)
    return granted


def _trouble(config: Config, board: BoardState, lane: int, agents: list[AgentState], now: datetime) -> _Trouble | None:
    if nobody := explain.no_taker(board, lane, agents):
        cure = (
            f"Give an agent the board (`dispatcher agent grant NAME {board.slug}`), or change the pin or the routing."
        )
        return _Trouble("no_agent", nobody.code, "No agent can take {cards}. " + nobody.detail, cure)
    takers = [agent for agent in snapshot.takers(board, lane, agents) if agent.unavailable != "agent_not_in_config"]
    if not takers:
        words = "No agent can take {cards}. Those that may are not among the config's agents."
        return _Trouble("no_agent", "agent_not_in_config", words, "Add one of them to the config's agents.")
    stopped = [agent for agent in takers if agent.unavailable == "paused" and not agent.paused_until]
    others = [agent for agent in takers if agent.unavailable != "paused" or agent.paused_until]
    if not config.enabled or any(_will_come(config, agent, now) for agent in others):
        return None
    if others:
        words = f"No agent is listening for {{cards}}: nothing has been heard from {listed([a.name for a in others])}."
        return _Trouble("no_listener", "absent", words, "Start one: `dispatcher work -- COMMAND`.")
    if paused := [agent.name for agent in stopped if not agent.blocked]:
        words = f"Every agent that can take {{cards}} is paused until further notice: {listed(paused)}."
        return _Trouble("stalled", "paused", words, f"Resume one: `dispatcher agent resume {paused[0]}`.")
    return None


def _will_come(config: Config, agent: AgentState, now: datetime) -> bool:
    if agent.waits or agent.runs > agent.offers or agent.unavailable == "paused":
        return True
    absence = timedelta(seconds=max(config.offer_seconds, _SHORTEST_ABSENCE))
    return not agent.missed_offers and (
        agent.has_webhook or now - (agent.last_seen or agent.created_at or now) < absence
    )
