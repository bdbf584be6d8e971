"""The one selection function. It is pure: cards and agents in, assignments out."""

from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import inf
from typing import Any, NamedTuple

from agents.scores import NO_RECORD


@dataclass(eq=False, slots=True)
class Candidate:
    id: str
    rank: int
    created_at: datetime
    #: The agents that may take it.
    takers: frozenset[int]
    #: None if starting it would count against no limit.
    board: int | None = None
    role: str = ""
    failed_by: frozenset[int] = frozenset()
    returns_to: int | None = None
    #: For a review, the agents that run the same model as the work's author.
    like_author: frozenset[int] = frozenset()
    #: A review or an answer.
    read_only: bool = False


@dataclass(slots=True)
class Taker:
    id: int
    #: How many more cards it may have.
    room: int
    idle_since: datetime
    load: int = 0
    #: How many of its long polls are still without a card.
    waiting: int = 0
    #: By role: its model's supplied score, and its own record from 0 to 1.
    merits: Mapping[str, tuple[float | None, float]] = field(default_factory=dict)


class Assignment(NamedTuple):
    card: Candidate
    agent_id: int
    why: str


class Slot(NamedTuple):
    """Room for one card at one agent."""

    agent_id: int
    number: int


def preference(card: Candidate, agent: Taker, number: int) -> tuple[Any, ...]:
    """Lower is better. `_REASONS` puts each term into words."""
    score, record = agent.merits.get(card.role, (None, NO_RECORD))
    return (
        number >= agent.waiting,
        agent.id != card.returns_to,
        agent.id in card.failed_by,
        agent.id in card.like_author,
        inf if score is None else -score,
        -record if score is None else 0,
        agent.load + number,
        agent.idle_since,
        agent.id,
    )


_REASONS = (
    "was waiting for work",
    "worked on this card before",
    "has not failed this card",
    "runs another model than the author",
    "has the best score for role:{role}",
    "has the best record for role:{role}",
    "has the fewest cards",
    "has been idle longest",
    "has been idle longest",
)


def in_order(cards: Iterable[Candidate]) -> list[Candidate]:
    return sorted(cards, key=lambda card: (-card.rank, card.created_at, card.id))


def select(
    cards: Iterable[Candidate],
    agents: Sequence[Taker],
    board_room: Mapping[int, float],
    total_room: float = inf,
    work_room: Mapping[int, float] | None = None,
) -> list[Assignment]:
    """Decides which cards start, then who takes each. Preferences come second, so they never leave a card out.

    `work_room` is a further limit by board, on the cards that are not read-only.
    """
    queue = in_order(cards)
    by_id = {agent.id: agent for agent in agents}
    matching = _Matching(Slot(agent.id, n) for agent in agents for n in range(min(agent.room, len(queue))))
    room, for_work = dict(board_room), dict(work_room or {})
    chosen = []
    for card in queue:
        limits = [room] if card.read_only else [room, for_work]
        limited = card.board is not None and min(total_room, *(left.get(card.board, inf) for left in limits)) < 1
        if not limited and matching.add(card):
            chosen.append(card)
            if card.board is not None:
                for left in limits:
                    left[card.board] = left.get(card.board, inf) - 1
                total_room -= 1

    wishes: dict[Hashable, deque[tuple[tuple[Any, ...], Slot]]] = {}
    assignments = []
    for card in chosen:
        kind = (card.takers, card.role, card.failed_by, card.returns_to, card.like_author)
        if kind not in wishes:
            slots = matching.slots_for(card)
            wishes[kind] = deque(sorted((preference(card, by_id[s.agent_id], s.number), s) for s in slots))
        assignments.append(_settle(matching, card, wishes[kind]))
    return assignments


def _settle(matching: "_Matching", card: Candidate, wishes: deque[tuple[tuple[Any, ...], Slot]]) -> Assignment:
    """Gives the card the best slot that leaves every other chosen card with one."""
    while wishes[0][1] in matching.settled:
        wishes.popleft()
    rest = (wish for wish in wishes if wish[1] not in matching.settled)
    terms, slot = next(wish for wish in rest if matching.settle(card, wish[1]))
    if slot != wishes[0][1]:
        return Assignment(card, slot.agent_id, "leaves another agent free for a card that needs it")
    rival = next((theirs for theirs, other in rest if other.agent_id != slot.agent_id), None)
    if rival is None:
        return Assignment(card, slot.agent_id, "is the only free agent that may take it")
    deciding = next(why for why, ours, theirs in zip(_REASONS, terms, rival, strict=True) if ours != theirs)
    return Assignment(card, slot.agent_id, deciding.format(role=card.role))


class _Matching:
    """Cards in slots, rearranged along augmenting paths. Cards with the same takers are searched as one."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self._all = list(slots)
        self._free = dict.fromkeys(self._all)
        self._holder: dict[Slot, Candidate] = {}
        self._slot: dict[Candidate, Slot] = {}
        self._by_takers: dict[frozenset[int], list[Slot]] = {}
        self._full: set[frozenset[int]] = set()
        self.settled: set[Slot] = set()

    def slots_for(self, card: Candidate) -> list[Slot]:
        if card.takers not in self._by_takers:
            self._by_takers[card.takers] = [slot for slot in self._all if slot.agent_id in card.takers]
        return self._by_takers[card.takers]

    def add(self, card: Candidate) -> bool:
        """Finds the card a slot, moving others if need be, but unseating none."""
        if card.takers in self._full or not self._seat(card):
            self._full.add(card.takers)
            return False
        return True

    def settle(self, card: Candidate, slot: Slot) -> bool:
        """Fixes the card in this slot for good, if the card there now can go elsewhere."""
        old, other = self._slot[card], self._holder.get(slot)
        self.settled.add(slot)
        if slot == old:
            return True
        self._free[old] = None
        del self._holder[old]
        if other is None or self._seat(other):
            self._put(card, slot)
            return True
        self.settled.remove(slot)
        self._put(card, old)
        return False

    def _seat(self, first: Candidate) -> bool:
        pushed_by: dict[Candidate, Candidate | None] = {first: None}
        seen, queue = {first.takers}, deque([first])
        while queue and self._free:
            card = queue.popleft()
            slot = next((free for free in reversed(self._free) if free.agent_id in card.takers), None)
            mover: Candidate | None = card
            while slot is not None and mover is not None:
                vacated = self._slot.get(mover)
                self._put(mover, slot)
                if mover is first:
                    return True
                slot, mover = vacated, pushed_by[mover]
            for taken in self.slots_for(card):
                if taken not in self.settled and (other := self._holder[taken]).takers not in seen:
                    seen.add(other.takers)
                    pushed_by[other] = card
                    queue.append(other)
        return False

    def _put(self, card: Candidate, slot: Slot) -> None:
        self._free.pop(slot, None)
        self._holder[slot], self._slot[card] = card, slot
