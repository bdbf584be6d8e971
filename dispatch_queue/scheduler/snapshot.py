"""The state of an owner's boards and agents. The pass, `preview`, `why`, `status` and the ready list all read it."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from math import inf
from typing import Any, NamedTuple

from django.db.models import Q

from agents.models import COST_LEFT, COST_TODAY, IS_PAUSED, RUNS_TODAY
from boards import ordering, routing
from boards.eligibility import Reason, moment
from boards.models.card import ANSWER_ROUTE, LANE_BASE, UNGATED
from core import sql
from dispatch_queue.models import Config

#: An agent that has not picked up its offer by now was not really waiting: its web process died, or the wake was lost.
PICK_UP = timedelta(seconds=2)
#: A board with this many lanes is crowded: cards are pinned to many agents.
CROWDED = 32

# The recursion hops from lane to lane in `card_queue`, so its cost does not depend on how many cards each one has.
_BOARDS = f"""
SELECT b.id, b.slug, b."order", b.routing::json, b.common_rule, b.review, b.max_running, b.max_in_review, gate,
       live.runs, live.working, live.unseen, b.reviewers,
       CASE WHEN b.reviewers <> '{{}}' THEN (
           SELECT true FROM boards_card WHERE board_id = b.id AND awaits_reviewer AND NOT offered
           ORDER BY rank DESC LIMIT 1) END AS to_review,
       CASE WHEN b.max_in_review IS NULL THEN 0 ELSE (
           SELECT count(*) FROM boards_card WHERE board_id = b.id AND status = 'in_review') END AS in_review,
       ARRAY(WITH RECURSIVE hop(stage, lane) AS (
                 SELECT stage, -1::bigint FROM unnest({ordering.OPEN_STAGES}) stage
                 UNION ALL
                 SELECT stage, (SELECT lane FROM boards_card
                                WHERE board_id = b.id AND stage = hop.stage AND lane > hop.lane
                                  AND candidate AND NOT offered ORDER BY lane LIMIT 1)
                 FROM hop WHERE lane IS NOT NULL)
             SELECT ARRAY[stage, lane] FROM hop WHERE lane >= 0 LIMIT %(most_lanes)s::int) AS lanes
FROM boards_board b, LATERAL (SELECT {ordering.GATE} AS gate OFFSET 0) progress,
     LATERAL (SELECT count(*) AS runs, count(*) FILTER (WHERE kind = 'work') AS working,
                     count(*) FILTER (WHERE NOT seen AND (
                         SELECT awaits_reviewer OR NOT pinned FROM boards_card WHERE id = card_id)) AS unseen
              FROM boards_run WHERE board_id = b.id AND ended_at IS NULL) live
WHERE b.owner_id = %(owner)s::int
"""
_SOME_BOARDS = _BOARDS + "AND b.id = ANY(%(boards)s::bigint[])"
_AGENTS = f"""
SELECT a.id, a.name, a.webhook_url <> '' AS has_webhook, a.idle_since, live.runs, live.offers, verdict.unavailable,
       least(caps.cap - live.runs, caps.runs_left - live.offers) AS room,
       CASE WHEN a.trips > 0 THEN a.failed_cards END AS on_trial_after,
       CASE WHEN live.neglects THEN 0 ELSE
           (SELECT count(*) FROM agents_wait WHERE agent_id = a.id AND until > %(now)s) END AS waits,
       ARRAY(SELECT board_id FROM boards_grant WHERE agent_id = a.id) AS boards {{more}}
FROM {{source}} a,
LATERAL (SELECT count(*) AS runs, count(*) FILTER (WHERE claimed_at IS NULL) AS offers,
                bool_or(NOT seen AND started_at < %(picked_up_by)s) AS neglects
         FROM boards_run WHERE agent_id = a.id AND ended_at IS NULL) live,
LATERAL (SELECT CASE WHEN a.trips > 0 THEN 1 ELSE coalesce(a.max_concurrent, %(cap)s::int) END AS cap,
                coalesce(a.max_runs_per_day, %(runs)s::int) - {RUNS_TODAY} AS runs_left,
                {COST_LEFT} AS cost_left) caps,
LATERAL (SELECT CASE
    WHEN NOT (SELECT is_active FROM auth_user WHERE id = %(owner)s::int) THEN 'owner_inactive'
    WHEN a.name <> ALL(%(names)s::text[]) THEN 'agent_not_in_config'
    WHEN {IS_PAUSED} THEN 'paused'
    WHEN a.tripped_until > %(now)s THEN 'tripped'
    WHEN caps.cost_left <= 0 THEN 'cost_budget'
    WHEN caps.runs_left <= 0 THEN 'run_budget'
    WHEN a.silent AND coalesce(a.silent_until > %(now)s, true) THEN 'silent'
    WHEN live.runs >= caps.cap OR live.offers >= caps.runs_left THEN 'at_capacity' END AS unavailable) verdict
WHERE a.owner_id = %(owner)s::int {{only}}
"""
# Sorted first, so that the limit stops the work on the rest.
_FREE_AGENTS = _AGENTS.format(
    source="""(
        SELECT *, id = ANY(%(pinned)s::bigint[]) OR name = ANY(%(routed)s::text[]) AS named FROM agents_agent
        WHERE id = ANY(ARRAY(
            SELECT agent_id FROM boards_grant WHERE board_id = ANY(%(boards)s::bigint[])
            UNION SELECT unnest(%(pinned)s::bigint[])
            UNION SELECT id FROM agents_agent WHERE owner_id = %(owner)s::int AND name = ANY(%(routed)s::text[])))
        ORDER BY named DESC, idle_since, id OFFSET 0)""",
    more=", a.named, a.model",
    only="AND verdict.unavailable IS NULL ORDER BY a.named DESC, a.idle_since, a.id LIMIT %(most)s::int",
)
_DETAILS = f""", a.model, a.last_seen, a.created_at, a.missed_offers, a.paused_until, a.pause_reason, a.blocked,
a.tripped_until, a.trips, a.omits_cost, caps.cap, caps.cost_left,
{RUNS_TODAY} AS runs_today, {COST_TODAY} AS cost_today"""
_ALL_AGENTS = _AGENTS.format(source="agents_agent", more=_DETAILS, only="ORDER BY a.name")
_SOME_AGENTS = _AGENTS.format(
    source="agents_agent", more=_DETAILS, only="AND a.id = ANY(%(ids)s::bigint[]) ORDER BY a.name"
)


class BoardState(NamedTuple):
    id: int
    slug: str
    order: str
    routing: list[routing.Rule]
    common_rule: int
    review: bool
    max_running: int | None
    max_in_review: int | None
    gate: int | None
    #: Its live runs, those that are work rather than reviews or answers, and unseen offers that others could take.
    runs: int
    working: int
    unseen: int
    reviewers: list[str]
    #: Whether a card waits to be offered to a reviewer.
    to_review: bool | None
    #: Counted only if it has `max_in_review`.
    in_review: int
    #: Each [stage, lane] that has a card which could be offered.
    lanes: list[list[int]]


class AgentState(NamedTuple):
    id: int
    name: str
    has_webhook: bool
    idle_since: datetime
    #: Its live runs, and how many of them are offers.
    runs: int
    offers: int
    #: The `why` code for which it gets no offer now.
    unavailable: str | None
    #: How many more offers it could have.
    room: int
    #: If its breaker has tripped, the cards that it failed.
    on_trial_after: list[str] | None
    waits: int
    boards: list[int]
    #: Only from `free_agents`: whether a pin, a routing rule or a board's reviewers name it.
    named: bool = False
    model: str = ""
    # `free_agents` leaves out the rest.
    last_seen: datetime | None = None
    created_at: datetime | None = None
    missed_offers: int = 0
    paused_until: datetime | None = None
    pause_reason: str = ""
    blocked: bool = False
    tripped_until: datetime | None = None
    trips: int = 0
    omits_cost: bool = False
    cap: int = 0
    cost_left: float | None = None
    runs_today: int = 0
    cost_today: float = 0


def boards(config: Config, most_lanes: int | None = None) -> list[BoardState]:
    return sql.typed(BoardState, _BOARDS, owner=config.owner_id, most_lanes=most_lanes)


def some_boards(config: Config, ids: Collection[int]) -> list[BoardState]:
    return sql.typed(BoardState, _SOME_BOARDS, owner=config.owner_id, most_lanes=None, boards=list(ids))


def boards_for(config: Config, agent_ids: Collection[int]) -> list[BoardState]:
    """As `boards`, but crowded ones leave out other agents' lanes, unless those agents compete with these."""
    found = boards(config, CROWDED)
    crowded = {board.id: board for board in found if len(board.lanes) == CROWDED}
    if not crowded:
        return found
    # Lanes that are not pinned sort first, so none of them was cut off.
    pins = {lane // LANE_BASE for board in found for _, lane in board.lanes}
    share_cards = 0 in pins or any(board.to_review or board.unseen for board in found)
    share_turns = any(board.order != "priority" or board_room(board) < inf for board in crowded.values())
    if share_cards or share_turns or config.max_running is not None or any(b.routing for b in crowded.values()):
        return boards(config)
    # Whoever could get a card from another board must have all of theirs to choose from.
    wanted = {lane // LANE_BASE for board in found if board.id not in crowded for _, lane in board.lanes}
    lanes = [[UNGATED, one * LANE_BASE + route] for one in wanted.union(agent_ids) for route in (0, ANSWER_ROUTE)]
    return [board._replace(lanes=lanes) if board.id in crowded else board for board in found]


def agents(config: Config, now: datetime) -> list[AgentState]:
    return _agents(_ALL_AGENTS, config, now)


def some_agents(config: Config, ids: Collection[int], now: datetime) -> list[AgentState]:
    return _agents(_SOME_AGENTS, config, now, ids=list(ids))


def free_agents(
    config: Config, now: datetime, among: Iterable[BoardState], most: int | None
) -> tuple[list[AgentState], bool]:
    """The free agents that these boards' waiting cards could go to, and whether that is all of them.

    Those that are named, as in `AgentState`, are always there. Of the others, it stops after the `most` idle longest.
    """
    open_boards, pinned, routed = set[int](), set[int](), set[str]()
    for board in among:
        if board.unseen:
            open_boards.add(board.id)
        if board.to_review or board.unseen:
            routed.update(board.reviewers)
        for _, lane in board.lanes:
            pin, route = divmod(lane, LANE_BASE)
            if pin:
                pinned.add(pin)
            elif names := routing.agents_of(board, route):
                routed.update(names)
            else:
                open_boards.add(board.id)
    limit = most and most + len(pinned) + len(routed)
    found = _agents(_FREE_AGENTS, config, now, boards=[*open_boards], pinned=[*pinned], routed=[*routed], most=limit)
    return found, len(found) != limit


def agent(config: Config, agent_id: int, now: datetime) -> AgentState | None:
    return next(iter(some_agents(config, [agent_id], now)), None)


def _agents(statement: str, config: Config, now: datetime, **more: Any) -> list[AgentState]:
    return sql.typed(
        AgentState,
        statement,
        **more,
        owner=config.owner_id,
        now=now,
        today=now.date(),
        picked_up_by=now - PICK_UP,
        names=config.agents,
        cap=config.max_concurrent_per_agent,
        runs=config.max_runs_per_agent_per_day,
        budget=config.max_cost_per_agent_per_day,
    )


def in_config(config: Config, board: BoardState) -> bool:
    return config.boards is None or board.slug in config.boards


def ready(config: Config, states: Iterable[BoardState]) -> Q:
    """Matches the cards that the pass would give to a free agent."""
    dispatched = [board for board in states if in_config(config, board)]
    work = ordering.in_turn((b.id, b.gate) for b in dispatched if b.working < ordering.most_at_once(b.order))
    answering = [board.id for board in dispatched if any(is_answering(lane) for _, lane in board.lanes)]
    return (work | Q(board__in=answering, stage=UNGATED, route=ANSWER_ROUTE)) & Q(candidate=True, offered=False)


def is_answering(lane: int) -> bool:
    return lane % LANE_BASE == ANSWER_ROUTE


def is_open(board: BoardState, lane: int) -> bool:
    """Whether any agent with a grant may take this lane's cards."""
    return lane < LANE_BASE and not routing.agents_of(board, lane)


def takers(board: BoardState, lane: int, among: Iterable[AgentState]) -> list[AgentState]:
    """The agents whose grant, pin and routing let them take this lane's cards."""
    pinned, route = divmod(lane, LANE_BASE)
    names = routing.agents_of(board, route)
    return [a for a in among if pinned in (0, a.id) and board.id in a.boards and (names is None or a.name in names)]


def reviewers(board: BoardState, barred: Collection[int], among: Iterable[AgentState]) -> list[AgentState]:
    """The agents that may review a card of this board."""
    return [a for a in among if a.name in board.reviewers and board.id in a.boards and a.id not in barred]


def board_limits(board: BoardState, read_only: bool = False) -> dict[str, float]:
    """How many more cards each of the board's limits lets start, by `why` code.

    Reviews and answers are `read_only`. They neither wait their turn, nor add to what there is to review.
    """
    room = {"out_of_turn": inf if read_only else ordering.most_at_once(board.order) - board.working}
    if board.max_running is not None:
        room["board_limit"] = board.max_running - board.runs
    if board.max_in_review is not None and not read_only:
        # Running cards are on their way to review, so they count already.
        room["review_limit"] = board.max_in_review - board.in_review - (board.working if board.review else 0)
    return room


def board_room(board: BoardState, read_only: bool = False) -> float:
    return min(board_limits(board, read_only).values())


def could_start(board: BoardState) -> bool:
    """Whether it has something waiting that its own limits let start."""
    read_only = board.to_review or any(is_answering(lane) for _, lane in board.lanes)
    return bool(read_only or board.lanes) and board_room(board, bool(read_only)) > 0


def owner_room(config: Config, states: Iterable[BoardState]) -> float:
    return inf if config.max_running is None else config.max_running - sum(board.runs for board in states)


def why_unavailable(agent: AgentState) -> Reason:
    """`AgentState.unavailable` in words."""
    match agent.unavailable:
        case "owner_inactive":
            words = "belongs to an owner who was deactivated"
        case "agent_not_in_config":
            words = "is not among the config's agents"
        case "paused":
            until = f" until {moment(agent.paused_until)}" if agent.paused_until else ""
            words = f"is paused{until}{f' ({agent.pause_reason[:200]})' if agent.pause_reason else ''}"
        case "tripped" if agent.tripped_until:
            words = f"failed several cards in a row, and is tried again at {moment(agent.tripped_until)}"
        case "cost_budget":
            words = f"has spent today's budget ({agent.cost_today:g})"
        case "run_budget":
            words = f"has used today's runs ({agent.runs_today})"
        case "silent":
            words = "let an offer expire and has not been heard from since"
        case _:
            words = f"is busy ({agent.runs} of {agent.cap})"
    return Reason(agent.unavailable or "at_capacity", f"{agent.name} {words}.")
