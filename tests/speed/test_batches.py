"""Calls that share a transaction must each end as if they had come alone."""

import asyncio
import random

import httpx2
import pytest
from asgiref.sync import async_to_sync
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents import tokens
from agents.models import Agent
from boards import run_logs
from boards.lifecycle import boards, cards
from boards.models import Card
from core import limits
from core.batcher import Batcher
from core.change import change
from core.errors import Unauthorized
from dispatch_queue.agent_calls import batch
from dispatch_queue.agent_calls.new_cards import NewCard
from dispatch_queue.models import Config
from dispatch_queue.scheduler import planning, snapshot


def create_together(*calls, headers=None):
    # The MCP tools bind their thread pool on import, which must come after the fixtures have replaced it.
    from dispatcher_project.asgi import application

    async def create():
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(application), base_url="http://localhost") as http:
            return await asyncio.gather(
                *(
                    http.post(
                        "/api/cards",
                        json={"board": "main", "title": "Card", "key": key, "labels": ["claimable", *labels]},
                        headers={"Authorization": f"Bearer {caller.token}", **(headers or {})},
                    )
                    for caller, key, *labels in calls
                )
            )

    return async_to_sync(create)()


def test_a_batch_includes_what_came_before_it_was_read():
    sizes = []

    async def serve(_, items):
        late.append(batcher.join("late"))
        sizes.append(len(list(items)))
        return list(items)

    async def both():
        return await batcher.join("early"), await late[0]

    batcher, late = Batcher(serve), []
    assert (asyncio.run(both()), sizes) == (("early", "late"), [2])


def test_cards_that_are_created_together_keep_their_authors_and_are_offered_at_once(owner):
    ada = owner.agent("ada", scope="project_tasks_manage")
    answers = create_together((owner, "one"), (ada, "two"), (owner, "three"))
    assert [(a.status_code, a.json()["key"]) for a in answers] == [(201, "one"), (201, "two"), (201, "three")]
    assert sorted(answer.json()["position"] for answer in answers) == [1, 2, 3]
    authors = {entry["changes"]["key"]: entry["actor"] for entry in owner.all("audit", action="card.created")}
    assert authors == {"one": "user:owner", "two": "agent:ada", "three": "user:owner"}
    assert [entry["actor"] for entry in owner.all("audit", action="card.assigned")] == ["dispatcher"]


def test_a_refused_card_does_not_take_others_with_it(owner):
    owner.card("taken", "blocked-on:loop")
    ada = owner.agent("ada")
    answers = create_together(
        (owner, "one"), (owner, "taken"), (owner, "loop", "blocked-on:taken"), (ada, "denied"), (owner, "two")
    )
    assert [answer.status_code for answer in answers] == [201, 409, 409, 403, 201]
    assert sorted(card["key"] for card in owner.all("cards")) == ["one", "taken", "two"]
    assert len(owner.all("audit", action="card.created")) == 3


def test_a_card_that_is_sent_twice_at_once_with_one_idempotency_key_is_created_once(owner):
    first, second = create_together((owner, ""), (owner, ""), headers={"Idempotency-Key": "once"})
    assert (first.status_code, first.json()) == (201, second.json())
    assert Card.objects.count() == 1


def test_many_new_cards_take_the_statements_of_two(owner):
    caller, counts = tokens.identify(f"Bearer {owner.token}"), []
    for count in (2, 20):
        names = [owner.agent(f"a{count}-{n}").name for n in range(count)]
        given = [{"board": "main", "title": name, "assignee": name, "labels": ['a "b", {c}']} for name in names]
        with CaptureQueriesContext(connection) as queries:
            answers = batch.serve(owner.id, [batch.Call(caller, creates=NewCard(caller, one)) for one in given])
        counts.append(len(queries))
        assert [{name: answer.card[name] for name in given[0]} for answer in answers] == given
    assert counts[0] == counts[1]


def test_a_token_that_is_revoked_while_its_card_waits_creates_nothing(owner, monkeypatch):
    def revoke_first(owner_id, *arguments):
        with change(owner_id, "user:owner") as current:
            tokens.issue(current)
        return serve(owner_id, *arguments)

    serve = batch.serve
    monkeypatch.setattr(batch, "serve", revoke_first)
    assert create_together((owner, "one"))[0].status_code == Unauthorized.status
    assert not Card.objects.exists()


def test_output_that_is_stored_together_is_numbered_trimmed_and_refused_by_run(owner):
    calls = []
    for name in ("ada", "bob"):
        agent = owner.agent(name)
        claim = agent.claim(owner.card(name))
        calls.append((tokens.identify(f"Bearer {agent.token}"), claim["card"]["id"], claim["run"]))
    ada, bob = calls
    far = limits.LOG_LINES_PER_RUN + 1
    given = [(*ada, ["a"]), (*bob, ["x", "y"]), (*ada, ["a", "b"], 1), (bob[0], *ada[1:], ["no"]), (*bob, ["z"], far)]
    refusals = run_logs.store([run_logs.Output(*one) for one in given])
    assert [refusal and refusal.status for refusal in refusals] == [None, None, None, 404, None]
    logs = [[(line["n"], line["text"]) for line in owner.get(f"cards/{card}/log")["lines"]] for _, card, _ in calls]
    assert logs == [[(1, "a"), (2, "b")], [(2, "y"), (far, "z")]]


@pytest.mark.parametrize("shared", [None, "pool", "limit", "order"])
def test_a_pass_for_some_agents_gives_them_what_a_whole_one_would(owner, monkeypatch, shared):
    monkeypatch.setattr(snapshot, "CROWDED", 4)
    for seed in range(4):
        chance = random.Random(seed)
        with transaction.atomic():
            with change(owner.id, "user:owner") as current:
                agents = [Agent.objects.create(owner_id=owner.id, name=f"a{n}") for n in range(10)]
                terms = {"limit": {"max_running": 3}, "order": {"order": "sequential"}}.get(shared, {})
                for slug, pinned, settings in (("crowded", agents * 2, terms), ("small", chance.sample(agents, 2), {})):
                    board = boards.create_board(current, slug, **settings)
                    for agent in agents:
                        boards.grant(current, agent, board)
                    for pin in [agent.pk for agent in pinned] + [None] * (shared == "pool"):
                        fields = {"assignee_id": pin, "priority": chance.randrange(9), "labels": ["claimable"]}
                        cards.create_card(current, board, title="Card", **fields)
            config, now, only = Config.of(owner.id), timezone.now(), {agents[-1].pk, agents[5].pk}
            whole, narrow = (
                {offer.agent_id: offer.card_id for offer in planning.plan(config, now, only=some).offers}
                for some in (None, only)
            )
            assert narrow.items() <= whole.items()
            assert narrow == whole if shared else only <= narrow.keys() < whole.keys()
            transaction.set_rollback(True)
