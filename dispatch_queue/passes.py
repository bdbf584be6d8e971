"""The pass: read the heads of the queue, choose, offer."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from math import inf
from typing import Any

from agents import scores
from boards.lifecycle import runs
from core import meters, sql
from core.change import DISPATCHER, Change
from dispatch_queue import standing
from dispatch_queue.models import Config
from dispatch_queue.selection import Assignment, Candidate, Taker, in_order, select

#: Offers in one pass. More wait for the next, so that the owner's lock is never held for long.
MOST_OFFERS = 500

_COLUMNS = "id, board_id, lane, rank, created_at, role, failed_by, returns_to"
_HEADS = f"""
SELECT head.* FROM json_to_recordset(%(lanes)s::json) AS wanted(board bigint, stage int, lane bigint, count int),
LATERAL (SELECT {_COLUMNS} FROM boards_card
         WHERE board_id = wanted.board AND stage = wanted.stage AND lane = wanted.lane AND candidate AND NOT offered
         ORDER BY rank DESC, created_at, id LIMIT wanted.count) head
"""
_UNSEEN = f"""
SELECT r.id AS run, r.agent_id, c.* FROM boards_run r,
LATERAL (SELECT {_COLUMNS} FROM boards_card WHERE id = r.card_id AND NOT pinned LIMIT 1) c
WHERE r.board_id = ANY(%(boards)s::bigint[]) AND r.ended_at IS NULL AND NOT r.seen
  AND (r.started_at < %(picked_up_by)s
       OR (SELECT true FROM agents_wait WHERE agent_id = r.agent_id AND until > %(now)s LIMIT 1) IS NULL)
"""


@dataclass
class Plan:
    offers: list[runs.Offer] = field(default_factory=list)
    #: Offers that their agents have not seen, whose cards go to waiting agents instead.
    overtaken: list[str] = field(default_factory=list)


def plan(config: Config, now: datetime, present: Mapping[int, int] | None = None, most: float = inf) -> Plan:
    """What a pass would do now. `present` counts, by agent, calls that are asking for work at this moment."""
    everything = standing.boards(config)
    boards = {b.id: b for b in everything if (b.lanes or b.unseen) and standing.in_config(config, b)}
    free = standing.agents(config, now, only_free=True) if boards else []
    if not free:
        return Plan()
    return _Planner(boards, free, present or {}, min(most, standing.owner_room(config, everything))).plan(now)


def run(change: Change, config: Config, present: Mapping[int, int] | None = None) -> list[tuple[runs.Offer, str]]:
    """Runs a pass inside a change. Returns each offer with its run's id."""
    change.settle()
    started = time.perf_counter()
    planned = plan(config, change.now, present, MOST_OFFERS) if config.enabled else Plan()
    runs.end(change, planned.overtaken, "It was not seen, and another agent was waiting.", actor=DISPATCHER)
    run_ids = runs.offer(change, planned.offers, config.offer_seconds) if planned.offers else []
    change.frees_work = bool(planned.overtaken) or len(planned.offers) >= MOST_OFFERS
    if config.enabled:
        meters.observe("pass", time.perf_counter() - started)
    return list(zip(planned.offers, run_ids, strict=True))


class _Planner:
    def __init__(self, boards: dict[int, Any], free: list[Any], present: Mapping[int, int], room: float) -> None:
        self.boards, self.room = boards, room
        self.free = {agent.id: agent for agent in free}
        self.board_room = {board.id: standing.board_room(board) for board in boards.values()}
        self.agents = {
            a.id: Taker(a.id, a.room, a.idle_since, a.runs, max(0, max(a.waits, present.get(a.id, 0)) - a.offers))
            for a in free
        }
        self._takers: dict[tuple[int, int], frozenset[int]] = {}
        self._shared: dict[frozenset[int], frozenset[int]] = {}

    def plan(self, now: datetime) -> Plan:
        queued = [self._candidate(row) for row in self._heads()]
        unseen = self._unseen(now)
        offered = [self._candidate(row) for row in unseen.values()]
        self._spare_agents_on_trial([*queued, *offered])
        self._read_merits({card.role for card in (*queued, *offered) if card.role})
        taken = self._overtake(queued, offered) if offered else []
        chosen = taken + select(queued, list(self.agents.values()), self.board_room, self.room)
        return Plan([self._offer(one, unseen) for one in chosen], [unseen[one.card.id].run for one in taken])

    def _heads(self) -> list[Any]:
        """From each lane, only as many cards as its agents could take."""
        wanted, counts = [], dict[frozenset[int], int]()
        for board in self.boards.values():
            for stage, lane in board.lanes:
                takers = self._takers_of(board.id, lane)
                if takers not in counts:
                    counts[takers] = sum(self.agents[a].room for a in takers)
                if (count := min(counts[takers], self.board_room[board.id], self.room)) > 0:
                    count += max(len(self.free[a].on_trial_after or ()) for a in takers)
                    wanted.append({"board": board.id, "stage": stage, "lane": lane, "count": min(count, 2**31 - 1)})
        return sql.rows(_HEADS, lanes=sql.as_json(wanted)) if wanted else []

    def _unseen(self, now: datetime) -> dict[str, Any]:
        boards = [board.id for board in self.boards.values() if board.unseen]
        if not boards or not any(agent.waiting for agent in self.agents.values()):
            return {}
        return {row.id: row for row in sql.rows(_UNSEEN, boards=boards, now=now, picked_up_by=now - standing.PICK_UP)}

    def _overtake(self, queued: list[Candidate], offered: list[Candidate]) -> list[Assignment]:
        """Waiting agents pick from the queue and the unseen offers alike. Returns their picks of the latter."""
        waiting = [replace(a, room=min(a.room, a.waiting)) for a in self.agents.values() if a.waiting]
        for card in offered:
            card.board = None
        picks = select([*queued, *offered], waiting, self.board_room, self.room)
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
            ids = frozenset(agent.id for agent in standing.takers(self.boards[board_id], lane, self.free.values()))
            # One object for equal sets, so that selection compares them by identity.
            self._takers[board_id, lane] = self._shared.setdefault(ids, ids)
        return self._takers[board_id, lane]

    def _candidate(self, row: Any) -> Candidate:
        takers = self._takers_of(row.board_id, row.lane)
        failed_by = frozenset(row.failed_by)
        return Candidate(row.id, row.rank, row.created_at, takers, row.board_id, row.role, failed_by, row.returns_to)

    def _offer(self, one: Assignment, unseen: dict[str, Any]) -> runs.Offer:
        board = self.boards[one.card.board or unseen[one.card.id].board_id]
        name = self.free[one.agent_id].name
        return runs.Offer(one.card.id, board.slug, one.agent_id, name, f"{name} {one.why}")
