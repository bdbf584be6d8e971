"""The selection function against an oracle that tries every assignment."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import product
from math import inf

from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch_queue.scheduler.selection import Candidate, Taker, select

seeded = settings(max_examples=300, derandomize=True, deadline=None, database=None)
times = st.integers(0, 2).map(lambda n: datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=n))
agent_ids = st.integers(1, 3)
some_agents = st.frozensets(agent_ids)
merits = st.dictionaries(
    st.sampled_from("xy"), st.tuples(st.none() | st.integers(0, 3), st.sampled_from([0.2, 0.5, 0.8]))
)
room = st.sampled_from([inf, inf, 0, 1, 2])


@st.composite
def worlds(draw):
    agents = [
        Taker(n, draw(st.integers(0, 2)), draw(times), draw(st.integers(0, 1)), draw(st.integers(0, 1)), draw(merits))
        for n in (1, 2, 3)
    ]
    cards = [
        Candidate(
            f"c{n}",
            *draw(st.tuples(st.integers(0, 2), times, some_agents, st.integers(1, 2), st.sampled_from(["", "x", "y"]))),
            failed_by=draw(some_agents),
        )
        for n in range(draw(st.integers(0, 5)))
    ]
    return draw(st.permutations(cards)), agents, {1: draw(room), 2: draw(room)}, draw(room)


def possible(cards, agents, board_room, total_room):
    """Every allowed way to give the cards out, as an agent's id or None for each."""
    for picks in product(*([None, *card.takers] for card in cards)):
        loads, started = Counter(picks), Counter(card.board for card, pick in zip(cards, picks, strict=True) if pick)
        fits = all(loads[agent.id] <= agent.room for agent in agents) and started.total() <= total_room
        if fits and all(count <= board_room[board] for board, count in started.items()):
            yield picks


@seeded
@given(worlds())
def test_no_allowed_assignment_starts_a_higher_card(world):
    queue = sorted(world[0], key=lambda card: (-card.rank, card.created_at, card.id))
    chosen = {one.card.id: one.agent_id for one in select(*world)}
    picks, every = tuple(chosen.get(card.id) for card in queue), list(possible(queue, *world[1:]))

    assert picks in every
    assert [bool(pick) for pick in picks] == max([bool(pick) for pick in other] for other in every)


@seeded
@given(worlds())
def test_the_first_card_gets_the_best_agent_that_leaves_no_card_out(world):
    if not (assignments := select(*world)):
        return
    first, cards = assignments[0], [one.card for one in assignments]

    def merit(agent):
        score, record = agent.merits.get(first.card.role, (None, 0.5))
        skill = (0, record) if score is None else (1, score)
        return agent.waiting, agent.id not in first.card.failed_by, skill, -agent.load, -agent.idle_since.timestamp()

    options = {picks[0] for picks in possible(cards, *world[1:]) if all(picks)}
    assert merit(world[1][first.agent_id - 1]) == max(merit(agent) for agent in world[1] if agent.id in options)


@seeded
@given(worlds())
def test_scores_never_change_which_cards_are_assigned(world):
    cards, agents, *limits = world
    unscored = [replace(agent, merits={}) for agent in agents]
    assert [one.card for one in select(*world)] == [one.card for one in select(cards, unscored, *limits)]
