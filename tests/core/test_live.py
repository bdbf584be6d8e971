"""The main job on real processes: two web processes, workers, beat, Redis and PostgreSQL."""

import itertools
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import psycopg
import pytest

from tests.support.cast import Owner, Worker
from tests.support.instance import wait_until


class OverHttp:
    def ask(self, method, path, body=None, **options):
        return self.http.request(method, path if "://" in path else f"/api/{path}", json=body, **options)


class LiveWorker(OverHttp, Worker):
    pass


class LiveOwner(OverHttp, Owner):
    def __init__(self, instance, **settings):
        self.account = instance.new_owner()
        self.http = self.account.api
        self.board()
        # With so slow a poll, whatever flows in a test was started by a change.
        self.configure(**{"enabled": True, "poll_seconds": 3600} | settings)
        wait_until(lambda: self.get("dispatcher/status")["last_pass"])

    def agent(self, *arguments, **fields):
        made = super().agent(*arguments, **fields)
        live = LiveWorker(made.token, made.name)
        live.http = self.account.instance.client(made.token)
        return live

    def states(self):
        return [agent["state"] for agent in self.get("dispatcher/status")["agents"]]


def test_closing_a_blocker_wakes_the_waiting_agent_in_whichever_process_holds_it(instance):
    owner = LiveOwner(instance)
    agents = [owner.agent(f"a{n}") for n in range(8)]
    blocker = owner.card("blocker", claimable=False)
    for n in range(8):
        owner.card(f"c{n}", "blocked-on:blocker")

    with ThreadPoolExecutor(8) as threads:
        claims = [threads.submit(agent.next, wait=50) for agent in agents]
        wait_until(lambda: owner.states() == ["waiting"] * 8)
        owner.edit(blocker, status="done")
        assert len({claim.result(30)["card"]["id"] for claim in claims}) == 8


def test_of_twenty_simultaneous_claims_one_wins(instance):
    owner = LiveOwner(instance)
    agents = [owner.agent(f"a{n}") for n in range(20)]
    for enabled in (True, False):
        owner.configure(enabled=enabled)
        path = f"cards/{owner.card(str(enabled))['id']}/claim"
        with ThreadPoolExecutor(20) as threads:
            statuses = Counter(threads.map(lambda agent, path=path: agent.ask("POST", path).status_code, agents))
        assert statuses == {200: 1, 409: 19}


def test_deadlines_are_acted_on_without_the_poll(instance):
    owner = LiveOwner(instance, retry_seconds=1)
    silent, heir = owner.agent("silent"), owner.agent("heir")
    card = owner.card("one")
    silent.claim(card, lease_seconds=1)
    assert heir.next(wait=30)["card"]["id"] == card["id"]


def test_work_flows_on_beat_alone_when_triggers_are_lost(instance, tmp_path):
    owner = LiveOwner(instance, poll_seconds=1)
    owner.agent("ada")
    card = owner.steer("hold", owner.card("one"))

    owner.account.run("resume", "one", env=instance.env | {"REDIS_URL": f"unix://{tmp_path}/nothing-listens"})

    wait_until(lambda: owner.fresh(card)["assignee"] == "ada")


def test_a_pass_on_the_beat_wakes_its_agent_through_the_wake_task(instance):
    owner = LiveOwner(instance)
    ada = owner.agent("ada")
    card = owner.steer("hold", owner.card("one"))

    def in_flower(task):
        query = {"taskname": f"dispatch_queue.tasks.{task}"}
        url = f"{instance.flower_url}/api/tasks"
        return httpx2.get(url, params=query, auth=instance.flower_login, trust_env=False, timeout=30).json().values()

    # Flower takes some seconds to switch the workers' events on.
    priorities = itertools.count(1)
    wait_until(lambda: owner.edit(card, priority=next(priorities)) and in_flower("run_pass"))
    with ThreadPoolExecutor(1) as threads, psycopg.connect(instance.database_url) as database:
        claim = threads.submit(ada.next, wait=50)
        wait_until(lambda: owner.states() == ["waiting"])
        # Behind the lifecycle's back, so that only the poll can find the card.
        freed = database.execute("UPDATE boards_card SET hold = '' WHERE id = %s RETURNING owner_id", [card["id"]])
        [owner_id] = freed.fetchone()
        database.execute("UPDATE dispatch_queue_config SET polled_at = NULL WHERE owner_id = %s", [owner_id])
        [agent_id] = database.execute("SELECT id FROM agents_agent WHERE owner_id = %s", [owner_id]).fetchone()
        database.commit()
        assert claim.result(30)["card"]["id"] == card["id"]
    wait_until(lambda: any(f"({agent_id}, " in task["args"] for task in in_flower("wake")))


def test_a_heartbeat_does_not_wait_in_postgres_for_a_change_that_holds_its_run(instance):
    owner = LiveOwner(instance)
    ada = owner.agent("ada")
    claim = ada.claim(owner.card("one"))
    with ThreadPoolExecutor(1) as threads, psycopg.connect(instance.database_url) as database:
        database.execute("SELECT FROM boards_run WHERE id = %s FOR UPDATE", [claim["run"]])
        beat = threads.submit(ada.call, "heartbeat", claim)
        for _ in range(20):
            owner.get("boards")
            waiting = database.execute("SELECT FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
            assert (waiting.rowcount, beat.done()) == (0, False)
        database.rollback()
        assert beat.result(30)["run"] == claim["run"]


def test_a_reader_of_the_log_gets_a_line_while_it_waits(instance):
    owner = LiveOwner(instance)
    ada, card = owner.agent("ada"), owner.card("one")
    claim = ada.next(wait=30)
    with ThreadPoolExecutor(1) as threads:
        log = threads.submit(owner.get, f"cards/{card['id']}/log", wait=50)
        ada.call("log", claim, lines=["Hello"])
        assert [line["text"] for line in log.result(30)["lines"]] == ["Hello"]


@pytest.fixture(scope="module")
def doubled(instance):
    """The instance with a second worker and a second beat."""
    with ExitStack() as stack:
        for part in (["worker", "--only", "dispatch"], ["beat"]):
            pulse = instance.folder / f"second-{part[0]}"
            process = subprocess.Popen([*instance.program, "serve", *part, "--pulse", pulse], env=instance.env)
            stack.enter_context(process)
            stack.callback(process.terminate)
        wait_until(lambda: all((instance.folder / f"second-{part}").exists() for part in ("worker", "beat")))
        yield instance


def most_at_once(entries, starts, ends, group):
    level, most = Counter(), 0
    held = {}
    for entry in entries:
        if entry["action"] in starts:
            held[entry["card"]] = group(entry)
            level[group(entry)] += 1
        elif entry["action"] in ends:
            level[held.pop(entry["card"])] -= 1
        most = max(most, *level.values(), 0)
    return most


def race(owner, agents, stops):
    def work(agent):
        while not stops():
            claim = agent.next(wait=0.2)
            while claim:
                claim = agent.call("complete", claim, next=True, cost=1)["next"]

    with ThreadPoolExecutor(2 * len(agents)) as threads:
        working = [threads.submit(work, agent) for agent in agents * 2]
        for n in range(40):
            owner.card(f"c{n}")
        for each in working:
            each.result()
    return owner.all("audit")


RUN_ENDS = ("card.completed", "card.offer_withdrawn")


@pytest.mark.parametrize(("path", "limit"), [("", 1), ("boards/main", 2), ("dispatcher/config", 3)])
def test_racing_workers_exceed_no_cap(doubled, path, limit):
    owner = LiveOwner(doubled, poll_seconds=1)
    if path:
        owner.patch(path, max_running=limit)
    agents = [owner.agent(f"a{n}") for n in range(5)]

    entries = race(owner, agents, lambda: len(owner.all("cards", status="done")) == 40)

    group = (lambda entry: "all") if path else (lambda entry: entry["changes"]["assignee"])
    assert 1 <= most_at_once(entries, ["card.assigned"], RUN_ENDS, group) <= limit
    assert Counter(entry["action"] for entry in entries)["card.completed"] == 40


@pytest.mark.parametrize(
    ("path", "limit", "finished"),
    [
        ("boards/main", {"review": True, "max_in_review": 4}, 4),
        ("dispatcher/config", {"max_runs_per_agent_per_day": 2, "max_concurrent_per_agent": 3}, 10),
        ("dispatcher/config", {"max_cost_per_agent_per_day": 3}, 15),
    ],
)
def test_racing_workers_stop_exactly_at_a_limit(doubled, path, limit, finished):
    owner = LiveOwner(doubled, poll_seconds=1)
    owner.patch(path, **limit)
    agents = [owner.agent(f"a{n}") for n in range(5)]

    def stopped():
        [board] = owner.get("dispatcher/status")["boards"]
        return sum(board["cards"].values()) == 40 and board["cards"]["done"] + board["cards"]["in_review"] >= finished

    race(owner, agents, stopped)

    assert owner.get("dispatcher/preview") == {"assignments": []}
    assert len(owner.all("cards", status="todo", assignee="@any")) == 40 - finished


def test_settings_and_every_kind_of_stop_survive_a_restart(own_instance):
    owner = LiveOwner(own_instance, max_attempts=1, max_concurrent_per_agent=200, poll_seconds=1)
    ada, bob = owner.agent("ada"), owner.agent("bob", [])
    for n in range(90):
        owner.card(f"pinned {n}", assignee="ada")
    assert owner.post("agents/ada/cancel-tasks") == {"cancelled": 90}
    cards = [ada.claim(owner.card(title)) for title in ("failed", "cancelled", "parked", "held", "moved", "deleted")]
    ada.call("fail", cards[0])
    for claim, fields in zip(cards[1:], ({"status": "cancelled"}, {"status": "backlog"}), strict=False):
        owner.edit(claim["card"], **fields)
    owner.steer("hold", cards[3]["card"])
    owner.edit(cards[4]["card"], assignee=bob.name)
    owner.delete(f"cards/{cards[5]['card']['id']}")
    before = owner.get("dispatcher/config"), owner.all("cards")

    own_instance.restart()

    assert owner.account.json("dispatch")["assignments"] == []
    assert (owner.get("dispatcher/config"), owner.all("cards")) == before
    assert {ada.refused("heartbeat", claim) for claim in cards} == {(409, "run_ended")}
    owner.edit(before[1][7], assignee="ada")
    assert ada.next(wait=30)["card"]["title"] == "pinned 7"


def test_the_harness_finds_the_local_instance_on_any_port(instance):
    owner = LiveOwner(instance)
    env = instance.env | {"DISPATCHER_TOKEN": owner.agent("ada").token}
    card = owner.card("one")
    instance.run("work", "--once", "--", "cat", env=env)
    assert owner.fresh(card)["status"] == "done"
