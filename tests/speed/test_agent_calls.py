"""What a batch saves, in look-ups, wakes and connections, must not be missed by anyone."""

import pytest

from agents import tokens
from agents.models import Agent
from core import broker, wakes
from dispatch_queue import tasks
from dispatch_queue.agent_calls import batch
from dispatch_queue.agent_calls.new_cards import NewCard
from dispatch_queue.scheduler import passes


@pytest.fixture
def remembering(monkeypatch):
    """Every token's look-up stays recent."""
    recent = {}
    monkeypatch.setattr(tokens, "_found_in", lambda second: recent)


@pytest.fixture
def woken_by(owner, monkeypatch, django_capture_on_commit_callbacks):
    def serve(*calls):
        keys = []
        monkeypatch.setattr(wakes, "publish", keys.extend)
        with django_capture_on_commit_callbacks(execute=True):
            batch.serve(owner.id, calls)
        return keys

    return serve


def caller(api):
    return tokens.identify(f"Bearer {api.token}")


def new_card(owner, **fields):
    given = {"board": "main", "title": "Card", "labels": ["claimable"], **fields}
    return batch.Call(caller(owner), creates=NewCard(caller(owner), given))


def test_a_revoked_token_that_was_just_in_use_can_do_nothing(owner, remembering):
    ada = owner.agent("ada", scope="project_tasks_manage", max_concurrent=2)
    first, second = owner.card("first"), owner.card("second")
    claim = ada.next()
    owner.post("agents/ada/token")
    refusals = {
        ada.refused("complete", claim),
        ada.refused("heartbeat", claim),
        ada.refusal("POST", "me/next", {}),
        ada.refusal("GET", "me/inbox"),
        ada.refusal("GET", "cards"),
        *(ada.refusal("POST", "cards", {"board": board, "title": "third"}) for board in ("main", "unknown")),
    }
    assert refusals == {(401, "unauthorized")}
    assert {card["id"]: card["status"] for card in owner.all("cards")} == {
        first["id"]: "in_progress",
        second["id"]: "todo",
    }


def test_a_silent_agent_whose_token_was_just_in_use_is_heard_from(owner, remembering):
    ada = owner.agent("ada")
    assert ada.next() is None
    Agent.objects.update(silent=True, missed_offers=1)
    owner.card("one")
    assert ada.next()["card"]["title"] == "one"


def test_an_offer_is_announced_only_if_an_agent_waits(owner, woken_by):
    ada = caller(owner.agent("ada"))
    owner.agent("bob")
    assert woken_by(new_card(owner, assignee="bob"), new_card(owner, assignee="bob")) == []
    assert len(owner.all("audit", action="card.assigned")) == 1
    assert woken_by(batch.Call(ada, "claim", stays=30)) == []
    assert woken_by(new_card(owner), new_card(owner)) == [wakes.agent_key(ada.agent_id)]


def test_tasks_are_sent_over_one_connection(owner):
    def connections_so_far():
        broker.send(tasks.run_pass, owner.id)
        return broker.client().info("stats")["total_connections_received"]

    assert connections_so_far() == connections_so_far()


def test_an_offer_that_one_call_sees_still_wakes_the_agent_s_other_long_poll(owner, woken_by):
    ada = caller(owner.agent("ada"))
    woken_by(batch.Call(ada, "claim", stays=30))
    assert woken_by(new_card(owner), batch.Call(ada, "inbox")) == [wakes.agent_key(ada.agent_id)]


def test_an_offer_that_is_shown_in_an_inbox_does_not_go_to_another_agent_of_the_batch(owner):
    ada = owner.agent("ada")
    card = owner.card("one")
    passes.dispatch(owner.id)
    bob = owner.agent("bob")
    inbox, asking = batch.serve(owner.id, [batch.Call(caller(ada), "inbox"), batch.Call(caller(bob), "claim")])
    assert ([offer["assignee"] for offer in inbox.offers], asking.claim) == (["ada"], None)
    assert ada.claim(card)["card"]["claimed_by"] == "ada"
