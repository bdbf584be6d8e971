"""Webhooks from a running instance's workers to receivers on loopback."""

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from agents.models import Agent
from dispatch_queue.webhooks import outbox
from tests.connecting.project import Project
from tests.connecting.receiver import HANG, Receiver
from tests.support.instance import wait_until

pytestmark = pytest.mark.usefixtures("loopback_allowed")


def test_a_wake_is_signed_holds_only_ids_and_is_retried_unchanged(project):
    receiver = project.enter_context(Receiver(500, 204))
    agent, card = project.agent(webhook_url=receiver.url), project.card("Confidential", body="Confidential")
    first, second = receiver.next_call(), receiver.next_call()
    event = Webhook(agent.webhook_secret).verify(second.body, second.headers)
    assert event["type"] == "card.offered"
    assert event["data"] == {"agent": agent.name, "board": project.board, "card": card}
    assert b"Confidential" not in second.body
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)
    with pytest.raises(WebhookVerificationError):
        Webhook(project.agent("bob").webhook_secret).verify(second.body, second.headers)
    assert first.headers["webhook-id"] in project.instance.log
    assert "s3cret" not in project.instance.log and agent.webhook_secret not in project.instance.log


def test_receivers_that_hang_delay_no_other_agents_wake(project):
    hanging, healthy = project.enter_context(Receiver(HANG)), project.enter_context(Receiver())
    # Far more than there are workers. Were each to hold one until its timeout, this would outlast `next_call`.
    for number in range(20):
        project.card(assignee=project.agent(f"slow{number}", webhook_url=hanging.url).name)
    card = project.card(assignee=project.agent(webhook_url=healthy.url).name)
    assert healthy.next_call().event["data"]["card"] == card
    assert len({hanging.next_call().headers["webhook-id"] for _ in range(20)}) > 10
    for one in project.get("cards", board=project.board)["results"]:
        project.patch(f"cards/{one['id']}", status="cancelled")


def test_an_agents_own_writes_never_wake_it(project):
    receiver = project.enter_context(Receiver())
    agent, card = project.agent(scope="project_tasks_manage", webhook_url=receiver.url), project.card()
    assert receiver.next_call().event["data"]["card"] == card
    run = agent.api.post("/api/me/next").json()["run"]
    project.card("Taken without a wake")
    for method, path, body in [
        ("POST", f"cards/{card}/comments", {"body": "Started."}),
        ("POST", f"cards/{card}/heartbeat", {"run": run}),
        ("PATCH", f"cards/{card}", {"title": "Renamed"}),
        ("POST", "cards", {"board": project.board, "title": "Mine", "assignee": agent.name, "labels": ["claimable"]}),
        ("POST", f"cards/{card}/complete", {"run": run, "next": True}),
    ]:
        answer = agent.api.request(method, f"/api/{path}", json=body).raise_for_status().json()
    agent.api.post(f"/api/cards/{answer['next']['card']['id']}/complete", json={"run": answer["next"]["run"]})
    later = project.card()
    assert receiver.next_call().event["data"]["card"] == later


def test_a_released_card_wakes_its_agent_again_only_after_the_retry_time(owner, clock):
    ada = owner.agent("ada")
    # Past the check on saving: nothing is sent in this test.
    Agent.objects.update(webhook_url="http://127.0.0.1:9/never-called")
    card = owner.card("one")
    ada.call("release", ada.next())
    assert owner.dispatch() == {"one": "ada"}

    assert outbox.take(owner.id, clock.now()) == []
    clock.skip(31)
    assert [message.data["card"] for message in outbox.take(owner.id, clock.now())] == [card["id"]]


def test_the_owner_hears_once_of_each_thing_that_needs_a_person(instance, tmp_path):
    with Project(instance.new_owner(), "app", tmp_path) as project, Receiver(200) as receiver:
        settings = {"enabled": True, "max_attempts": 1, "poll_seconds": 1, "notify_url": receiver.url}
        secret, agent = project.patch("dispatcher/config", **settings)["notify_secret"], project.agent()
        for title in ("First <!channel>", "Second"):
            card, claim = project.card(title), agent.api.post("/api/me/next", json={"wait": 30}).json()
            agent.api.post(f"/api/cards/{card}/fail", json={"run": claim["run"]})
            call = receiver.next_call()
            event = Webhook(secret).verify(call.body, call.headers)
            assert (event["data"]["kind"], event["data"]["card"]) == ("out_of_attempts", card)
            assert title.split()[0] in event["text"] and "<" not in event["text"]
        last_pass = project.get("dispatcher/status")["last_pass"]
        wait_until(lambda: project.get("dispatcher/status")["last_pass"] != last_pass)
        assert receiver.calls.empty()
        project.patch("dispatcher/config", enabled=False, notify_url="")
