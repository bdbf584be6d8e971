"""Where two rules meet."""

import pytest


def test_a_drained_card_that_is_assigned_and_moved_to_the_backlog_at_once_is_held(owner):
    owner.agent("ada")
    card = owner.card("a", assignee="ada")
    owner.post("agents/ada/cancel-tasks")
    assert owner.edit(card, assignee="ada", status="backlog")["hold"] == "backlog"
    assert owner.dispatch() == {}


@pytest.mark.parametrize("detour", ["blocked", "in_progress"])
def test_finished_work_that_is_reopened_by_a_detour_starts_afresh(owner, detour):
    ada, card = owner.agent("ada"), owner.card("a")
    ada.call("fail", ada.claim(card))
    ada.call("complete", ada.claim(card))
    owner.edit(card, status=detour)
    reopened = owner.edit(card, status="todo")
    assert (reopened["assignee"], reopened["claimed_by"], reopened["attempts"]) == (None, None, 0)


@pytest.mark.parametrize("finished", [False, True])
def test_a_card_that_is_unpinned_and_put_back_at_once_has_no_assignee(owner, finished):
    ada, card = owner.agent("ada"), owner.card("a", assignee="ada")
    claim = ada.claim(card)
    if finished:
        ada.call("complete", claim)
    assert owner.edit(card, pinned=False, status="todo")["assignee"] is None


def test_work_that_was_held_in_review_is_still_recorded_as_rejected(owner):
    owner.patch("boards/main", review=True)
    ada, card = owner.agent("ada"), owner.card("a")
    ada.call("complete", ada.claim(card), result="Wrong.")
    owner.steer("hold", card)
    owner.steer("resume", card)
    owner.steer("reject", card, comment="No.")
    assert [(run["state"], run["reason"]) for run in owner.runs(card)] == [("rejected", "No.")]


def test_a_bulk_edit_adds_to_the_labels_that_it_sets(owner):
    card = owner.card("a")
    owner.post("cards/edit", cards=["a"], set={"labels": ["x", "y"]}, add_labels=["z"], remove_labels=["y"])
    assert owner.fresh(card)["labels"] == ["x", "z"]


def test_cards_that_share_a_position_run_singly_once_their_board_is_sequential(owner):
    ada, bob = owner.agent("ada"), owner.agent("bob")
    cards = {title: owner.card(title, position=1) for title in ("T1", "T2")}
    assert len(owner.dispatch()) == 2
    assert ada.offers() and bob.offers()
    owner.patch("boards/main", order="sequential")
    [running] = [claim["card"]["key"] for agent in (ada, bob) if (claim := agent.next())]
    [waiting] = cards.keys() - {running}
    assert f"{running} is running" in owner.why(cards[waiting])["out_of_turn"]


def test_a_card_that_came_of_age_while_closed_goes_first_when_it_is_rerun(owner, clock):
    owner.configure(ageing_seconds=60)
    owner.agent("ada")
    old = owner.card("old", status="done")
    clock.skip(61)
    owner.dispatch()
    owner.steer("rerun", old)
    owner.card("urgent", priority="urgent")
    assert owner.dispatch() == {"old": "ada"}


def test_a_lease_that_runs_out_during_a_pause_costs_no_attempt(owner, clock):
    owner.configure(max_attempts=1)
    ada, card = owner.agent("ada"), owner.card("a")
    ada.claim(card, lease_seconds=10)
    ada.post("me/pause", until=clock.after(100))
    clock.skip(11)
    assert owner.dispatch() == {}
    assert owner.fresh(card)["attempts"] == 0
    clock.skip(90)
    assert owner.dispatch() == {"a": "ada"}


@pytest.mark.parametrize("verb", ["fail", "release"])
def test_the_cost_of_a_claim_that_was_taken_away_counts_once(owner, verb):
    ada, card = owner.agent("ada", max_cost_per_day=5), owner.card("a")
    claim = ada.claim(card)
    owner.steer("hold", card)
    other = owner.card("b")
    assert owner.dispatch() == {"b": "ada"}
    for _ in range(2):
        assert ada.refused(verb, claim, cost=5) == (409, "run_ended")
    assert owner.why(other) == {"cost_budget": "ada has spent today's budget (5)."}


@pytest.mark.parametrize(
    ("path", "setting"),
    [
        ("agents/ada", "max_runs_per_day"),
        ("agents/ada", "max_cost_per_day"),
        ("dispatcher/config", "max_runs_per_agent_per_day"),
        ("dispatcher/config", "max_cost_per_agent_per_day"),
    ],
)
def test_a_new_budget_applies_to_open_offers(owner, path, setting):
    ada = owner.agent("ada")
    ada.call("complete", ada.claim(owner.card("a")), cost=1)
    owner.card("b")
    assert owner.dispatch() == {"b": "ada"}
    owner.patch(path, **{setting: 1})
    assert ada.next() is None
    owner.patch(path, **{setting: 2})
    assert ada.next()["card"]["title"] == "b"
