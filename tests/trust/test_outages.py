"""What callers see while a part is away, and that all goes on once it is back."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from dispatch_queue import health
from tests.support.waiting import wait_until
from tests.trust import breaking
from tests.trust.scene import Scene
from tests.trust.tools import call_tool, outcome

# Far more than any of this takes, and less than a wait that ends only because its time is up.
PATIENCE = 30


@pytest.fixture(scope="module")
def shared_scene(own_instance_of_two):
    made = Scene(own_instance_of_two, owner=own_instance_of_two.admin)
    made.owner.api.patch("/api/dispatcher/config", json={"enabled": True, "poll_seconds": 3600})
    made.owner.api.patch(f"/api/agents/{made.agent}", json={"max_concurrent": 100})
    return made


@pytest.fixture
def scene(shared_scene):
    shared_scene.instance.wait_until_ready()
    return shared_scene


@pytest.fixture
def background():
    with ThreadPoolExecutor(4) as pool:
        yield pool.submit


def start_waiting(scene, background):
    """An agent over REST, one over MCP, and a project, each in a call that waits."""
    calls = [
        background(scene.instance.client(scene.token).post, "/api/me/next", json={"wait": 50}),
        background(call_tool, scene.instance.client(scene.token), "/mcp", "next_card", {"wait_seconds": 50}),
        background(call_tool, scene.instance.client(), scene.far_bus, "check_messages", {"wait_seconds": 50}),
    ]
    with psycopg.connect(scene.instance.database_url, autocommit=True) as database:
        wait_until(lambda: database.execute("SELECT count(*) > 1 FROM agents_wait WHERE until > now()").fetchone()[0])
    return calls


def give_work(scene, calls):
    cards = {scene.post("cards", board=scene.board, title="New", labels=["claimable"])["id"] for _ in range(2)}
    asking = {"project": scene.far_board, "question": f"What of {cards}?"}
    question = outcome(call_tool(scene.instance.client(), scene.bus, "ask_agent", asking))[1]["question_id"]
    over_rest, over_mcp, mail = (outcome(call.result(PATIENCE))[1] for call in calls)
    assert {over_rest["card"]["id"], over_mcp["card"]["id"]} == cards
    assert [one["question_id"] for one in mail["open_questions"]] == [question]
    scene.post(f"questions/{question}/close")
    call_tool(scene.instance.client(), scene.bus, "check_messages", {})
    for claim in (over_rest, over_mcp):
        assert scene.as_agent.post(f"/api/cards/{claim['card']['id']}/complete", json={"run": claim["run"]}).is_success


def not_working(scene):
    response = scene.instance.client().get("/readyz")
    failing = [part for part, works in response.json()["checks"].items() if not works]
    assert response.status_code == (503 if failing else 200)
    assert all(part in response.json()["detail"] for part in failing)
    return failing


@pytest.mark.parametrize("away", [breaking.down, breaking.frozen])
def test_without_redis_writes_succeed_and_waiting_callers_get_their_work(scene, background, away):
    calls = start_waiting(scene, background)
    with away(scene.instance, "redis"):
        give_work(scene, calls)
        assert not_working(scene) == ["broker", *health.WORKERS, "beat"]
    assert "DeprecationWarning" not in scene.instance.log


def test_without_redis_a_lease_still_runs_out(scene):
    card = scene.post("cards", board=scene.board, title="Dropped")["id"]
    with breaking.down(scene.instance, "redis"):
        scene.as_agent.post(f"/api/cards/{card}/claim", json={"lease_seconds": 1})

        def expired():
            scene.as_agent.post("/api/me/next", json={"wait": 0.3})
            return scene.owner.api.get(f"/api/cards/{card}/runs").json()["results"][0]["state"] == "expired"

        wait_until(expired, PATIENCE)


def test_readyz_names_the_one_part_that_is_down(scene):
    with breaking.down(scene.instance, "jobs"):
        breaking.flush_redis(scene.instance)
        wait_until(lambda: not_working(scene) == ["jobs"], PATIENCE, every=0.3)


def test_without_a_worker_readyz_names_it_and_an_agent_that_asks_gets_its_work(scene):
    with breaking.down(scene.instance, "worker"):
        card = scene.post("cards", board=scene.board, title="Fetched", labels=["claimable"])
        assert scene.as_agent.post("/api/me/next").json()["card"]["id"] == card["id"]
        breaking.flush_redis(scene.instance)  # Or its last sign of life would have to run out first.
        wait_until(lambda: not_working(scene) == ["worker", "webhooks", "beat"], PATIENCE, every=0.3)


def test_without_postgresql_new_calls_get_503_and_waiting_calls_outlast_it(scene, background):
    anyone = scene.instance.client()
    calls = start_waiting(scene, background)
    with breaking.down(scene.instance, "postgres"):
        wait_until(lambda: "database" in not_working(scene))
        for response in (
            scene.owner.api.get("/api/cards"),
            scene.owner.api.post("/api/cards", json={"board": scene.board, "title": "Refused"}),
            scene.as_agent.post("/api/me/next", json={"wait": 50}),
            call_tool(scene.as_agent, "/mcp", "next_card", {"wait_seconds": 50}),
            call_tool(anyone, scene.bus, "check_messages", {}),
            anyone.get(f"{scene.bus}/pending"),
        ):
            assert (response.status_code, response.json()["code"]) == (503, "database_unavailable")
            assert int(response.headers["Retry-After"]) > 0
        assert anyone.get("/healthz").status_code == 200
    scene.instance.wait_until_ready()
    give_work(scene, calls)
