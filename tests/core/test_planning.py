"""The pass reads few cards and agents. It must choose as if it had read them all."""

import random
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from agents.models import Agent, Wait
from boards.lifecycle import boards, cards
from boards.models import Card
from core.change import change
from dispatch_queue.models import Config
from dispatch_queue.scheduler import planning, snapshot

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


def test_a_plan_from_a_shortlist_and_the_heads_equals_one_from_everything(owner, monkeypatch):
    cut_short = []
    judge = planning._Planner.has_the_best_agents
    monkeypatch.setattr(
        planning._Planner, "has_the_best_agents", lambda self: cut_short.append(judge(self)) or cut_short[-1]
    )
    monkeypatch.setattr(planning, "_SHORTLIST", 6)
    for seed in range(25):
        with transaction.atomic():
            arrange(owner, random.Random(seed))
            config, now = Config.of(owner.id), timezone.now()
            quick = planning.plan(config, now).offers
            with monkeypatch.context() as patch:
                patch.setattr(planning._Planner, "_heads", lambda _: Card.objects.filter(candidate=True))
                everyone = [agent for agent in snapshot.agents(config, now) if not agent.obstacle]
                patch.setattr(snapshot, "free_agents", lambda *_, everyone=everyone: (everyone, True))
                assert [(o.card_id, o.agent_id) for o in quick] == [
                    (o.card_id, o.agent_id) for o in planning.plan(config, now).offers
                ]
            transaction.set_rollback(True)
    assert set(cut_short) == {True, False}
