"""Breakers, pauses, budgets and limits: what makes it safe to leave running."""

from io import BytesIO

import pytest

from audit.models import Entry
from boards.importers.importing import Options, import_plan
from core.change import committed
from dispatch_queue import tasks


def test_a_card_out_of_attempts_stays_held_until_a_person_acts(owner, clock):
    def load():
        import_plan(owner.id, "user:owner", "main", BytesIO(b"key,title\nT1,Flaky\n"), Options(claimable=True))

    ada = owner.agent("ada")
    load()
    [card] = owner.all("cards")
    for back_off in (30, 60, 0):
        ada.call("fail", ada.next(), reason="Traceback\nNo such file\n")
        clock.skip(back_off - 2)
        assert owner.dispatch() == {}
        clock.skip(3)
        owner.dispatch()
    blocker = owner.card("blocker", claimable=False)
    owner.edit(card, labels=["claimable", "blocked-on:blocker"], assignee="ada")
    owner.edit(blocker, status="done")
    load()

    for _ in range(1000):
        clock.skip(60)
        assert owner.dispatch() == {}
    assert (owner.fresh(card)["hold"], owner.needs()) == ("attempts", ["out_of_attempts"])
    assert owner.fresh(card)["hold_reason"] == "Attempt 3 failed. No such file"
    owner.steer("resume", card)
    ada.get("me")
    assert (owner.dispatch(), owner.needs()) == ({"Flaky": "ada"}, [])


def test_a_broken_agent_cannot_use_up_a_boards_attempts(owner, clock):
    broken, good = owner.agent("broken"), owner.agent("good")
    for n in range(100):
        owner.card(f"c{n}")
    failures = 0
    for _ in range(110):
        while claim := broken.next():
            broken.call("fail", claim)
            failures += 1
        if claim := good.next():
            good.call("complete", claim)
        clock.skip(45)
        owner.dispatch()
    assert {card["status"] for card in owner.all("cards")} == {"done"}
    assert 3 < failures < 12
    assert owner.needs() == ["agent_tripped"]


def test_a_tripped_agent_gets_one_trial_card_and_a_success_clears_it(owner, clock):
    ada = owner.agent("ada", max_concurrent=3)
    cards = [owner.card(f"c{n}") for n in range(9)]
    for _ in range(3):
        ada.call("fail", ada.next())
    assert (ada.offers(), list(owner.why(cards[8]))) == ([], ["tripped"])
    clock.skip(61)
    assert owner.dispatch() == {"c3": "ada"}
    ada.call("complete", ada.next())
    assert len(ada.offers()) == 3


def test_a_paused_agent_gets_nothing_until_its_time(owner, clock):
    ada, card = owner.agent("ada"), owner.card("one")
    claim = ada.next()
    assert ada.post("me/pause", until=clock.after(600), reason="Out of quota")["paused"] is True
    ada.call("release", claim)
    clock.skip(599)
    assert (owner.dispatch(), ada.next()) == ({}, None)
    assert "Out of quota" in owner.why(card)["paused"]
    clock.skip(2)
    assert owner.dispatch() == {"one": "ada"}
    assert owner.fresh(card)["attempts"] == 0


def test_an_agent_cannot_lift_a_persons_pause(owner, clock):
    ada = owner.agent("ada")
    owner.post("agents/ada/pause")
    assert ada.post("me/pause", until=clock.after(1))["paused_until"] is None
    assert ada.refusal("POST", "me/resume") == (403, "forbidden")
    assert owner.post("agents/ada/resume")["paused"] is False


def test_offers_stop_at_the_review_limit_and_one_approval_resumes_them(owner):
    owner.patch("boards/main", review=True, max_in_review=4)
    ada = owner.agent("ada", max_concurrent=3)
    cards = [owner.card(f"c{n}") for n in range(8)]
    while claim := ada.next():
        ada.call("complete", claim)
    assert (len(owner.all("cards", status="in_review")), list(owner.why(cards[4]))) == (4, ["review_limit"])
    owner.steer("approve", cards[0])
    assert owner.dispatch() == {"c4": "ada"}


@pytest.mark.parametrize(("path", "code"), [("boards/main", "board_limit"), ("dispatcher/config", "owner_limit")])
def test_runs_at_once(owner, path, code):
    owner.patch(path, max_running=2)
    ada = owner.agent("ada", max_concurrent=9)
    cards = [owner.card(f"c{n}") for n in range(4)]
    assert (ada.offers(), list(owner.why(cards[2]))) == (["c0", "c1"], [code])
    ada.call("complete", ada.next())
    assert ada.offers() == ["c1", "c2"]


@pytest.mark.parametrize(
    ("budget", "code"), [({"max_runs_per_day": 2}, "run_budget"), ({"max_cost_per_day": 3}, "cost_budget")]
)
def test_a_spent_budget_stops_offers_until_the_next_day(owner, clock, budget, code):
    clock.skip(86400 - clock.now().timestamp() % 86400)
    ada = owner.agent("ada", max_concurrent=3, **budget)
    cards = [owner.card(f"c{n}") for n in range(5)]
    while claim := ada.next():
        ada.call("complete", claim, cost=1.5)
    assert (len(owner.all("cards", status="done")), list(owner.why(cards[2]))) == (2, [code])
    assert owner.needs() == ["budget_spent"]
    clock.skip(86400)
    assert "c2" in owner.dispatch()


def test_a_card_waits_for_not_before(owner, clock):
    ada, card = owner.agent("ada"), owner.card("one", not_before=clock.after(100))
    assert (owner.dispatch(), list(owner.why(card))) == ({}, ["not_before"])
    assert ada.refusal("POST", f"cards/{card['id']}/claim") == (409, "not_before")
    clock.skip(101)
    assert owner.dispatch() == {"one": "ada"}


@pytest.mark.parametrize(("ageing", "turn"), [(None, None), (300, 5)])
def test_ageing_gets_a_low_card_through_a_stream_of_urgent_ones(owner, clock, ageing, turn):
    owner.configure(ageing_seconds=ageing)
    ada, titles = owner.agent("ada"), []
    owner.card("low")
    for minute in range(8):
        owner.card(f"urgent {minute}", priority="urgent")
        owner.dispatch()
        claim = ada.next()
        titles.append(claim["card"]["title"])
        owner.card(f"more {minute}", priority="urgent")
        clock.skip(60)
        owner.dispatch()
        ada.call("complete", claim)
    assert (titles.index("low") if "low" in titles else None) == turn


def test_a_card_that_no_agent_can_take_needs_a_person(owner):
    owner.card("one")
    assert owner.needs() == ["no_agent"]
    owner.agent("ada")
    assert owner.needs() == []


def test_a_day_without_work_wakes_nobody_and_writes_no_audit_entry(owner, clock, monkeypatch):
    owner.agent("ada"), owner.card("not for agents", claimable=False), owner.steer("hold", owner.card("held"))
    entries, changes = Entry.objects.count(), []
    owner.configure(poll_seconds=120)
    monkeypatch.setattr(committed, "send", lambda _, change: changes.append(change))

    for _ in range(24 * 30):
        clock.skip(120)
        tasks.sweep(owner.id)

    assert len(changes) == 24 * 30
    assert not any(change.offered or change.wake_keys or change.frees_work for change in changes)
    assert Entry.objects.count() == entries + 1
