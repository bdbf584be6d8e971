"""The pass reads few cards and agents. It must choose as if it had read them all."""

import random
from datetime import timedelta

from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents.models import Agent, Wait
from boards.lifecycle import boards, cards
from boards.models import Card
from core.change import change
from dispatch_queue.models import Config
from dispatch_queue.scheduler import planning, snapshot
from dispatch_queue.scheduler.selection import Candidate, Taker, select

NAMES = [f"a{n}" for n in range(12)]


def arrange(owner, chance):
    later = timezone.now() + timedelta(hours=1)
    with change(owner.id, "user:owner") as current:
        agents = [
            Agent.objects.create(owner_id=owner.id, name=name, max_concurrent=chance.randint(1, 2)) for name in NAMES
        ]
        routing = [{"label": "ui", "agents": chance.sample(NAMES, 2)}]
        for slug in "xyz":
            board = boards.create_board(current, slug, routing=routing, max_running=chance.choice([None, None, 1]))
            for agent in chance.sample(agents, chance.choice([2, 12, 12])):
                boards.grant(current, agent, board)
            for n in range(chance.choice([0, 1, 1, 1, 20])):
                pin = chance.choice(agents).pk if chance.random() < 0.2 else None
                labels = ["claimable", chance.choice(["", "", "", "ui"])]
                cards.create_card(
                    current, board, title=str(n), labels=labels, assignee_id=pin, priority=chance.randrange(3)
                )
    for agent in chance.sample(agents, 10):
        Wait.objects.create(id=agent.name, owner_id=owner.id, agent=agent, until=later)


def from_everything(config, now):
    """The selection, given every ready card and every free agent."""
    states = {board.id: board for board in snapshot.boards(config)}
    free = [agent for agent in snapshot.agents(config, now) if not agent.unavailable]
    ready = [
        Candidate(card.id, card.rank, card.created_at, frozenset(agent.id for agent in takers), card.board_id)
        for card in Card.objects.filter(candidate=True)
        for takers in [snapshot.takers(states[card.board_id], card.lane, free)]
    ]
    agents = [Taker(agent.id, agent.room, agent.idle_since, agent.runs, agent.waits) for agent in free]
    room = {board.id: snapshot.board_room(board) for board in states.values()}
    return [(one.card.id, one.agent_id) for one in select(ready, agents, room)]


def test_a_plan_from_a_shortlist_and_the_heads_equals_one_from_everything(owner):
    reads_of_agents = set()
    for seed in range(25):
        with transaction.atomic():
            arrange(owner, random.Random(seed))
            config, now = Config.of(owner.id), timezone.now()
            with CaptureQueriesContext(connection) as queries:
                quick = planning.plan(config, now, shortlist=6).offers
            reads_of_agents.add(sum("agents_agent" in query["sql"] for query in queries))
            assert [(offer.card_id, offer.agent_id) for offer in quick] == from_everything(config, now)
            transaction.set_rollback(True)
    assert reads_of_agents >= {1, 2}, "The shortlist should be enough for some plans, and not for others."
