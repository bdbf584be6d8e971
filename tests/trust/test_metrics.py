from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from core import broker, meters
from dispatch_queue import metrics
from tests.support.cast import Owner
from tests.support.waiting import wait_until


def samples(response):
    assert response.status_code == 200, response.text
    return {
        (sample.name.removeprefix("dispatcher_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }


@pytest.fixture
def scrape(in_process, monkeypatch):
    admin = Owner("admin", admin=True)

    def scraped():
        monkeypatch.setattr(metrics, "_queues_good_until", 0)
        return samples(admin.ask("GET", "/metrics"))

    return scraped


def test_ready_cards_are_those_of_the_ready_list(owner, scrape):
    owner.board("empty")
    owner.agent("ada")
    for title in ("one", "two", "three"):
        owner.card(title)
    owner.card("blocked", "blocked-on:one")
    owner.card("unlabelled", claimable=False)
    owner.dispatch()
    found = scrape()
    assert found["ready_cards", "main", "owner"] == len(owner.all("cards", ready=True)) == 2
    assert found["live_runs", "main", "owner"] == 1
    assert found["ready_cards", "empty", "owner"] == found["oldest_wait_seconds", "empty", "owner"] == 0


def test_the_oldest_wait_is_the_age_of_the_oldest_ready_card(owner, scrape, clock):
    owner.card("one")
    clock.skip(1000)
    assert 1000 <= scrape()["oldest_wait_seconds", "main", "owner"] < 1100


def test_expiries_are_counted_by_kind_once_they_commit(owner, scrape, clock, django_capture_on_commit_callbacks):
    ada, _ = owner.agent("ada"), owner.agent("bob")
    ada.claim(owner.card("claimed"), lease_seconds=10)
    owner.card("offered")
    assert owner.dispatch() == {"offered": "bob"}
    before = scrape()
    clock.skip(400)
    with django_capture_on_commit_callbacks(execute=True):
        owner.dispatch()
        assert scrape()["expiries_total", "claim"] == before["expiries_total", "claim"]
    after = scrape()
    assert [after["expiries_total", kind] - before["expiries_total", kind] for kind in ("offer", "claim")] == [1, 1]


def test_counts_are_kept_while_redis_is_away(owner, scrape, monkeypatch):
    before = scrape()["offers_total",]
    with monkeypatch.context() as away:
        away.setattr(broker, "_resting_until", float("inf"))
        meters.add({"card.assigned": 3})
        during = scrape()
    assert during["part_up", "broker"] == 0
    assert ("offers_total",) not in during
    assert scrape()["offers_total",] == before + 3


def test_counts_add_up_over_web_processes_and_workers(own_instance_of_two):
    admin = own_instance_of_two.admin
    agent = admin.api.post("/api/agents", json={"name": "counted"}).json()["token"]
    admin.api.post("/api/boards", json={"slug": "counted"})
    admin.api.post("/api/grants", json={"agent": "counted", "board": "counted"})
    admin.api.patch("/api/dispatcher/config", json={"enabled": True})

    def waiting():
        return admin.api.get("/api/dispatcher/status").json()["agents"][0]["state"] == "waiting"

    with ThreadPoolExecutor(1) as pool:
        for _ in range(8):
            client = own_instance_of_two.client(agent)  # A new connection may reach either web process.
            asking = pool.submit(client.post, "/api/me/next", json={"wait": 50})
            wait_until(waiting)
            admin.api.post("/api/cards", json={"board": "counted", "title": "One", "labels": ["claimable"]})
            claim = asking.result().json()
            client.post(f"/api/cards/{claim['card']['id']}/complete", json={"run": claim["run"]})

    def scraped():
        return samples(own_instance_of_two.client(admin.token).get("/metrics"))

    names = [("offers_total",), ("claims_total",), ("completions_total",), ("wake_delay_seconds_count",)]
    wait_until(lambda: [*map(scraped().get, names)] == [8] * 4, 30, every=0.3, explain=scraped)
    found = scraped()
    assert found["pass_seconds_bucket", "+Inf"] >= 8
    assert found["wake_delay_seconds_sum",] > 0
