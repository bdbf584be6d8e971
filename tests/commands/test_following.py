"""When a run keeps waiting for its board, and when it leaves it to a person."""

from unittest import mock

import pytest

from dispatcher_project.commands.connecting import connected
from dispatcher_project.commands.run import following
from tests.commands.calling import in_this_process


@pytest.fixture
def ada(owner):
    owner.card("T1")
    return owner.agent("ada")


def can_move(ours=("ada",)):
    with in_this_process(), connected() as api:
        status = api.get("dispatcher/status")
        return following._can_move(api, status, status["boards"][0], ours)


@pytest.mark.parametrize(
    ("seconds", "pause", "expected"),
    [
        (18_000, {"reason": "Out of quota."}, True),
        (900, {"reason": "API Error: 529 Overloaded", "blocked": True}, True),
        (900, {"reason": "Not logged in.", "blocked": True}, False),
        (60, {"reason": "Could not fetch from origin: ssh: Could not resolve hostname git", "blocked": True}, True),
        (60, {"reason": "Could not fetch from origin: git@git: Permission denied (publickey)", "blocked": True}, False),
        (None, {}, False),
    ],
)
def test_only_a_pause_that_ends_by_itself_is_waited_for(ada, clock, seconds, pause, expected):
    ada.post("me/pause", until=seconds and clock.after(seconds), **pause)
    assert can_move() is expected


def test_a_retry_is_waited_for_but_not_a_card_that_is_out_of_attempts(owner, ada, clock):
    owner.configure(max_attempts=2)
    owner.card("T2", "blocked-on:T1")
    ada.call("fail", ada.next())
    assert can_move()
    clock.skip(60)
    owner.dispatch()
    ada.call("fail", ada.next())
    assert not can_move()


def test_a_spent_budget_and_a_card_for_an_absent_agent_need_a_person(owner, ada):
    ada.call("complete", ada.next(), cost=5)
    owner.agent("bob")
    card = owner.card("T2", assignee="bob")
    assert not can_move()
    owner.edit(card, assignee=None)
    assert can_move()
    owner.patch("agents/ada", max_cost_per_day=5)
    assert not can_move()


def test_a_board_that_changes_between_looks_is_not_stuck(monkeypatch):
    looks = [{"boards": [{"slug": "main", "cards": {"todo": left}}]} for left in (3, 2, 1, 1, 1)]
    api, harness = mock.Mock(**{"get.side_effect": looks}), mock.Mock(**{"poll.return_value": None})
    monkeypatch.setattr(following, "_can_move", lambda *_: False)
    monkeypatch.setattr(following, "_SETTLE_SECONDS", 0)
    following.follow(api, "main", {"ada": harness}, mock.Mock())
    assert api.get.call_count == 4


def test_a_review_is_waited_for_while_an_agent_can_give_it(owner, ada, clock):
    bob = owner.agent("bob")
    owner.patch("boards/main", review=True, reviewers=["ada", "bob"])
    ada.call("complete", ada.next())
    bob.post("me/pause", until=clock.after(18_000), reason="Out of quota.")
    assert can_move(["ada", "bob"])
    bob.post("me/pause", until=clock.after(900), reason="Not logged in.", blocked=True)
    assert not can_move(["ada", "bob"])
    bob.post("me/resume")
    assert can_move(["ada", "bob"])
    owner.patch("agents/bob", max_cost_per_day=0)
    assert not can_move(["ada", "bob"])
