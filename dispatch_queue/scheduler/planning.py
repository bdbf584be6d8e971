"""What a pass would do: reads as few cards and agents as selection needs, and writes nothing."""

from collections import Counter
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from math import inf
from typing import NamedTuple

from agents import scores
from boards.lifecycle import reviews, runs
from boards.models import Reservation
from boards.models.card import ANSWER_ROUTE, LANE_BASE
from core import limits, sql
from dispatch_queue.models import Config
from dispatch_queue.scheduler import snapshot
from dispatch_queue.scheduler.selection import Assignment, Candidate, Taker, in_order, select
from dispatch_queue.scheduler.snapshot import AgentState, BoardState

#: How many agents are read at first. More are read only if they could change the plan.
SHORTLIST = 32
_LAST_RANK = -(2**31)

_COLUMNS = "id, board_id, lane, rank, created_at, role, failed_by, returns_to, reservation"
# A reserved card may find no taker, so it must not use up a place that another card could have had. There are few.
_HEADS = f"""
SELECT {_COLUMNS} FROM (
    SELECT head.*, wanted.count,
           row_number() OVER (PARTITION BY wanted.pool ORDER BY rank DESC, created_at, id) AS place
    FROM json_to_recordset(%(lanes)s::json) AS wanted(board bigint, stage int, lane bigint, count int, pool int),
    LATERAL (SELECT {_COLUMNS} FROM boards_card
             WHERE board_id = wanted.board AND stage = wanted.stage AND lane = wanted.lane AND candidate AND NOT offered
               AND reserved_until IS NULL
             ORDER BY rank DESC, created_at, id LIMIT wanted.count) head
) heads WHERE place <= count
UNION ALL
SELECT {_COLUMNS} FROM (SELECT * FROM boards_card WHERE reserved_until IS NOT NULL OFFSET 0) reserved
WHERE candidate AND NOT offered AND (board_id, stage, lane) IN (
    SELECT * FROM json_to_recordset(%(lanes)s::json) AS wanted(board bigint, stage int, lane bigint))
"""
_REVIEW_COLUMNS = f"""{_COLUMNS}, CASE WHEN awaits_reviewer THEN barred END AS barred,
(SELECT model FROM agents_agent WHERE id = claimed_by_id) AS author_model"""
# Each reviewer has a queue of its own, which leaves out the cards that it is barred from.
_REVIEW_HEADS = f"""
SELECT DISTINCT ON (id) head.*
FROM json_to_recordset(%(queues)s::json) AS wanted(board bigint, agent bigint, count int),
LATERAL (SELECT {_REVIEW_COLUMNS} FROM boards_card
         WHERE board_id = wanted.board AND awaits_reviewer AND NOT offered AND wanted.agent <> ALL(barred)
         ORDER BY rank DESC, created_at, id LIMIT wanted.count) head
"""
_UNSEEN = f"""
SELECT r.id AS run, c.* FROM boards_run r,
LATERAL (SELECT {_REVIEW_COLUMNS} FROM boards_card WHERE id = r.card_id AND (awaits_reviewer OR NOT pinned) LIMIT 1) c
WHERE r.board_id = ANY(%(boards)s::bigint[]) AND r.ended_at IS NULL AND NOT r.seen
  AND (r.started_at < %(picked_up_by)s
       OR (SELECT true FROM agents_wait WHERE agent_id = r.agent_id AND until > %(now)s LIMIT 1) IS NULL)
"""


class QueuedCard(NamedTuple):
    id: str
    board_id: int
    lane: int
    rank: int
    created_at: datetime
    role: str
    failed_by: list[int]
    returns_to: int | None
    reservation: str
    #: Its offer, if it has one.
    run: str = ""
    #: None unless it waits for a review.
    barred: list[int] | None = None
    author_model: str | None = None


@dataclass
class Plan:
    offers: list[runs.Offer] = field(default_factory=list)
    #: Offers that their agents have not seen, whose cards go to waiting agents instead.
    overtaken: list[str] = field(default_factory=list)
    #: Whether there may be other cards for those agents.
    frees_agents: bool = False


def plan(
    config: Config,
    now: datetime,
    present: Mapping[int, int] | None = None,
    most: float = inf,
    shortlist: int = SHORTLIST,
    busy: Container[int] = (),
    only: Collection[int] | None = None,
) -> Plan:
    """What a pass would do now. `present` counts, by agent, calls that are asking for work at this moment.

    If all that is new is that some agents have finished or ask, give them as `only`.
    """
    everything = snapshot.boards(config) if only is None else snapshot.boards_for(config, only)
    present, room = present or {}, min(most, snapshot.owner_room(config, everything))
    boards = {
        board.id: board
        for board in everything
        if snapshot.in_config(config, board)
        and board.id not in busy
        and (board.unseen or (room > 0 and snapshot.could_start(board)))
    }
    for count in (shortlist + len(present), None) if boards else ():
        free, complete = snapshot.free_agents(config, now, boards.values(), count)
        planner = _Planner(boards, free, present, room, now)
        if complete or planner.has_the_best_agents():
            return planner.plan()
    return Plan()


class _Planner:
    def __init__(
        self,
        boards: dict[int, BoardState],
        free: list[AgentState],
        present: Mapping[int, int],
        room: float,
        now: datetime,
    ) -> None:
        self.boards, self.room = boards, room
        self.free = {agent.id: agent for agent in free}
        self.board_room = {board.id: snapshot.board_room(board, read_only=True) for board in boards.values()}
        self.work_room = {board.id: snapshot.board_room(board) for board in boards.values()}
        self.agents = {
            a.id: Taker(a.id, a.room, a.idle_since, a.runs, max(0, max(a.waits, present.get(a.id, 0)) - a.offers))
            for a in free
        }
        self._takers: dict[tuple[int, int], frozenset[int]] = {}
        self._shared: dict[frozenset[int], frozenset[int]] = {}
        self.queued = [self._candidate(row) for row in (*self._heads(), *self._review_heads())]
        self.unseen = self._unseen(now)

    def has_the_best_agents(self) -> bool:
        """Whether reading the agents that have been idle for less time could not change the plan."""
        if self.unseen or any(card.role or card.failed_by or card.returns_to for card in self.queued):
            return False
        ideal = {a.id for a in self.agents.values() if a.waiting and not a.load and not self.free[a.id].named}
        open_boards = [
            b.id for b in self.boards.values() if b.unseen or any(snapshot.is_open(b, lane) for _, lane in b.lanes)
        ]
        return all(len(ideal & self._takers_of(board_id, ANSWER_ROUTE)) > len(self.queued) for board_id in open_boards)

    def plan(self) -> Plan:
        queued, unseen = self.queued, self.unseen
        offered = [self._candidate(row) for row in unseen.values()]
        self._spare_agents_on_trial([*queued, *offered])
        self._read_merits({card.role for card in (*queued, *offered) if card.role})
        taken = self._overtake(queued, offered) if offered else []
        chosen = taken + select(queued, list(self.agents.values()), self.board_room, self.room, self.work_room)
        overtaken = [unseen[one.card.id].run for one in taken]
        more = len(offered) > len(taken) or any(board.lanes or board.to_review for board in self.boards.values())
        return Plan([self._offer(one, unseen) for one in chosen], overtaken, bool(overtaken) and more)

    def _heads(self) -> list[QueuedCard]:
        """Only as many cards as could be taken. Lanes that differ neither in agents nor in limits share that number."""
        wanted: list[dict[str, float]] = []
        pools: dict[tuple[frozenset[int], tuple[int, bool] | None], dict[str, float]] = {}
        for board in self.boards.values():
            for stage, lane in board.lanes:
                takers, answering = self._takers_of(board.id, lane), snapshot.is_answering(lane)
                limit = (self.board_room if answering else self.work_room)[board.id]
                if (kind := (takers, None if limit == inf else (board.id, answering))) not in pools:
                    count = min(sum(self.agents[a].room for a in takers), limit, self.room, limits.NUMBER)
                    spare = max(len(self.free[a].on_trial_after or ()) for a in takers) if count > 0 else 0
                    pools[kind] = {"pool": len(pools), "count": count + spare}
                if pools[kind]["count"] > 0:
                    wanted.append({"board": board.id, "stage": stage, "lane": lane, **pools[kind]})
        return sql.typed(QueuedCard, _HEADS, lanes=sql.as_json(wanted)) if wanted else []

    def _review_heads(self) -> list[QueuedCard]:
        queues: list[dict[str, float]] = []
        for board in self.boards.values():
            if board.to_review:
                free = snapshot.reviewers(board, (), self.free.values())
                count = min(sum(a.room for a in free), self.board_room[board.id], self.room, limits.NUMBER)
                spare = {agent.id: len(agent.on_trial_after or ()) for agent in free if count > 0}
                queues += [{"board": board.id, "agent": one, "count": count + more} for one, more in spare.items()]
        return sql.typed(QueuedCard, _REVIEW_HEADS, queues=sql.as_json(queues)) if queues else []

    def _unseen(self, now: datetime) -> dict[str, QueuedCard]:
        boards = [board.id for board in self.boards.values() if board.unseen]
        if not boards or not any(agent.waiting for agent in self.agents.values()):
            return {}
        return {
            row.id: row
            for row in sql.typed(QueuedCard, _UNSEEN, boards=boards, now=now, picked_up_by=now - snapshot.PICK_UP)
        }

    def _overtake(self, queued: list[Candidate], offered: list[Candidate]) -> list[Assignment]:
        """Waiting agents pick from the queue and the unseen offers alike. Returns their picks of the latter."""
        waiting = [replace(a, room=min(a.room, a.waiting)) for a in self.agents.values() if a.waiting]
        for card in offered:
            card.board = None
        picks = select([*queued, *offered], waiting, self.board_room, self.room, self.work_room)
        taken = [pick for pick in picks if pick.card.board is None]
        for agent_id, count in Counter(pick.agent_id for pick in taken).items():
            agent = self.agents[agent_id]
            agent.room, agent.waiting, agent.load = agent.room - count, agent.waiting - count, agent.load + count
        return [pick._replace(why="was waiting, and the earlier offer had not been seen") for pick in taken]

    def _spare_agents_on_trial(self, cards: list[Candidate]) -> None:
        """A tripped agent's trial card is one that it has not just failed, if there is one: the fault may be theirs."""
        for agent in self.free.values():
            if failed := agent.on_trial_after:
                its = [card for card in in_order(cards) if agent.id in card.takers]
                if any(card.id not in failed for card in its):
                    for card in its:
                        card.takers = card.takers - {agent.id} if card.id in failed else card.takers

    def _read_merits(self, roles: set[str]) -> None:
        for (agent_id, role), merit in scores.merits(self.agents, roles).items():
            self.agents[agent_id].merits = {**self.agents[agent_id].merits, role: merit}

    def _takers_of(self, board_id: int, lane: int) -> frozenset[int]:
        if (board_id, lane) not in self._takers:
            pin = lane // LANE_BASE
            among = [self.free[one] for one in ({pin} & self.free.keys() if pin else self.free)]
            ids = frozenset(agent.id for agent in snapshot.takers(self.boards[board_id], lane, among))
            # One object for equal sets, so that selection compares them by identity.
            self._takers[board_id, lane] = self._shared.setdefault(ids, ids)
        return self._takers[board_id, lane]

    def _candidate(self, row: QueuedCard) -> Candidate:
        if row.barred is not None:
            return self._review(row, row.barred)
        takers = self._takers_of(row.board_id, row.lane)
        failed_by, rank = frozenset(row.failed_by), row.rank
        if row.reservation == Reservation.AUTHOR:
            takers &= {row.returns_to}
        elif row.reservation == Reservation.LAST and takers <= failed_by:
            rank = _LAST_RANK
        elif row.reservation:
            takers -= failed_by
        terms = (row.id, rank, row.created_at, takers, row.board_id, row.role, failed_by, row.returns_to)
        return Candidate(*terms, read_only=snapshot.is_answering(row.lane))

    def _review(self, row: QueuedCard, barred: list[int]) -> Candidate:
        free = snapshot.reviewers(self.boards[row.board_id], barred, self.free.values())
        takers = frozenset(agent.id for agent in free)
        alike = frozenset(agent.id for agent in free if agent.model.lower() == (row.author_model or "").lower())
        terms = (row.id, row.rank, row.created_at, takers, row.board_id, reviews.ROLE, frozenset(row.failed_by))
        return Candidate(*terms, like_author=alike, read_only=True)

    def _offer(self, one: Assignment, unseen: dict[str, QueuedCard]) -> runs.Offer:
        board = self.boards[one.card.board or unseen[one.card.id].board_id]
        agent = self.free[one.agent_id]
        return runs.Offer(one.card.id, board.slug, agent.id, agent.name, f"{agent.name} {one.why}", agent.has_webhook)
