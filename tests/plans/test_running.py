"""Imported plans, worked by agents over HTTP against the real product."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

PHASED = """
## Phase 1: Setup
- [ ] T001 Lay out the project
- [ ] T002 [P] Add the schema
- [ ] T003 [P] Add the linter
## Phase 2: Cart
- [ ] T004 [P] [P0] Build the cart
- [ ] T005 [P] Build the till
- [ ] T006 [P] Print receipts (depends on T005)
"""


def take(agent, wait=40):
    response = agent.post("/api/me/next", json={"wait": wait}).raise_for_status()
    return response.json() if response.content else None


def finish(agent, claim):
    path = f"/api/cards/{claim['card']['id']}/complete"
    return agent.post(path, json={"run": claim["run"]}).raise_for_status().json()["card"]


@pytest.mark.parametrize(("advance_on", "last_step"), [("in_review", "completed"), ("done", "approved")])
def test_three_agents_run_a_sequential_plan_strictly_in_order(remote, advance_on, last_step):
    board, keys = f"steps-{advance_on}", [f"T{number:03}" for number in range(1, 87)]
    plan = "".join(f"- [ ] {key} [P] [P{number * 7 % 5}] Do step {number}\n" for number, key in enumerate(keys))
    remote.call("POST", "boards", json={"slug": board, "review": True, "advance_on": advance_on})
    agents, over = remote.agents(board, 3), threading.Event()

    def work(agent):
        try:
            while not over.is_set():
                if claim := take(agent, wait=1):
                    card = finish(agent, claim)
                    if advance_on == "done":
                        remote.call("POST", f"cards/{card['id']}/approve")
                    if card["key"] == keys[-1]:
                        return
        finally:
            over.set()

    with ThreadPoolExecutor(3) as threads:
        working = [threads.submit(work, agent) for agent in agents]
        try:
            remote.load(board, plan, order="sequential", claimable=True)
            assert over.wait(150)
        finally:
            over.set()
    for thread in working:
        thread.result()

    cards = {card["id"]: card for card in remote.list("cards", board=board)}
    assert len({card["priority"] for card in cards.values()}) == 5
    assert {card["status"] for card in cards.values()} == {advance_on}
    steps = ("claimed", last_step)
    entries = [entry for step in steps for entry in remote.list("audit", board=board, action=f"card.{step}")]
    entries.sort(key=lambda entry: entry["id"])
    story = [(cards[entry["card"]]["key"], entry["action"]) for entry in entries]
    assert story == [(key, f"card.{step}") for key in keys for step in steps]
    assert len({entry["actor"] for entry in entries if entry["action"] == "card.claimed"}) == 3


def test_parallel_neighbours_run_together_and_no_phase_starts_early(remote):
    remote.load("phased", PHASED, claimable=True)
    ada, bob, cy = remote.agents("phased", 3)
    ids = {card["key"]: card["id"] for card in remote.list("cards", board="phased")}

    def why(key):
        reasons = remote.call("GET", f"cards/{ids[key]}/why").json()["reasons"]
        return {reason["code"]: reason["detail"] for reason in reasons}

    def together(*agents):
        claims = [(agent, take(agent)) for agent in agents]
        assert take(cy, wait=0) is None
        return {claim["card"]["key"]: (agent, claim) for agent, claim in claims}

    running = together(ada)
    assert "T001 (in_progress)" in why("T002")["out_of_turn"]
    finish(*running["T001"])

    running = together(ada, bob)
    assert running.keys() == {"T002", "T003"}
    finish(*running["T002"])
    assert take(cy, wait=0) is None
    assert cy.post(f"/api/cards/{ids['T004']}/claim").json()["code"] == "out_of_turn"
    assert why("T004")["out_of_turn"] == "The board's order waits for T003 (in_progress)."
    finish(*running["T003"])

    running = together(ada, bob)
    assert running.keys() == {"T004", "T005"}
    assert "T005" in why("T006")["blocked"]
    finish(*running["T005"])
    assert take(cy)["card"]["key"] == "T006"
