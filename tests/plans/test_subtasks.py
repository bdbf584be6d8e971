"""Subtasks and answer cards, when a person imports, holds or reruns the cards around them."""

import io

import pytest

from boards.importers.importing import Options, import_plan
from tests.teams.test_splitting import parts, work_through

PLAN = "# Implementation Plan\n\n- [ ] 1. Build the cart\n- [ ] 2. Ship it\n"


def load(owner, text, **options):
    file = io.BytesIO(text.encode())
    return import_plan(owner.id, "user:owner", "main", file, Options(claimable=True, **options))


@pytest.fixture
def ada(owner):
    """Has split the plan's first task into 1.1 and 1.2."""
    owner.patch("boards/main", agent_cards_claimable=True)
    load(owner, PLAN)
    agent = owner.agent("ada")
    agent.call("split", agent.next(), markdown="- [ ] Table\n- [ ] Rows\n")
    return agent


@pytest.mark.parametrize("same_plan", [False, True])
def test_a_task_that_the_plan_gains_under_a_subtasks_key_is_a_card_of_its_own(owner, ada, same_plan):
    grown = PLAN.replace("cart\n", "cart\n  - [ ] 1.1 Discounts\n")
    assert load(owner, grown, same_plan=same_plan)["created"] == 1
    assert load(owner, grown)["unchanged"] == 3
    assert work_through(ada, {}) == ["Discounts", "Table", "Rows", "Build the cart", "Ship it"]
    [parent] = owner.all("cards", key="1")
    assert {"blocked-on:1.1", "blocked-on:1.1~old", "blocked-on:1.2"} <= set(parent["labels"])


def test_a_hold_stops_the_subtasks_too_until_it_is_lifted(owner, ada):
    ada.call("split", ada.next(), cards=parts("x"))
    claim = ada.next()
    owner.post("cards/hold", cards=["1"])
    assert ada.refused("heartbeat", claim) == (409, "run_ended")
    assert ada.next() is None
    owner.post("cards/resume", cards=["1"])
    assert work_through(ada, {}) == ["x", "Table", "Rows", "Build the cart", "Ship it"]


def test_a_subtask_keeps_a_hold_of_its_own_and_can_be_resumed_alone(owner, ada):
    owner.post("cards/hold", cards=["1.2"], reason="Not yet.")
    owner.post("cards/hold", cards=["1"])
    owner.post("cards/resume", cards=["1.1"])
    owner.post("cards/edit", cards=["1"], set={"priority": 3})
    assert work_through(ada, {}) == ["Table"]
    owner.post("cards/resume", cards=["1"])
    assert [card["hold_reason"] for card in owner.all("cards", hold="manual")] == ["Not yet."]


def test_the_subtasks_of_a_task_that_left_the_plan_do_not_run(owner, ada):
    load(owner, PLAN.replace("- [ ] 1. Build the cart\n", ""))
    assert ada.next() is None
    load(owner, PLAN)
    assert work_through(ada, {}) == ["Table", "Rows", "Build the cart", "Ship it"]


def test_rerunning_a_board_does_not_answer_old_questions_again(owner):
    lead, bob = owner.agent("lead"), owner.agent("bob", reports_to="lead")
    bob.call("ask", bob.claim(card := owner.card("Work")), question="Which?")
    lead.call("complete", lead.next(), result="That one.")
    owner.edit(card, status="done")
    assert owner.post("cards/rerun", filter={"board": "main"}) == {"changed": 1}
    assert work_through(lead, {}) == ["Work"]
