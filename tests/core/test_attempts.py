"""Only a card's own fault costs it an attempt, and nothing that costs none goes on for ever."""

import pytest
from django.contrib.auth.models import User

from agents import owners
from boards.lifecycle import retries, uptime
from core.change import change


@pytest.fixture
def ada(owner):
    return owner.agent("ada", max_concurrent=3)


def outlast(owner, clock, seconds=61):
    clock.skip(seconds)
    return owner.dispatch()


def test_a_lease_gets_its_time_back_after_an_outage(owner, ada, clock):
    card = owner.card("one")
    claim = ada.next(lease_seconds=60)
    for _ in range(4):
        uptime.note()
        outlast(owner, clock, 3600)
        uptime.note()
        owner.dispatch()
        ada.call("heartbeat", claim)
    assert owner.fresh(card)["attempts"] == 0
    for _ in range(61):
        clock.skip(1)
        uptime.note()
    owner.dispatch()
    assert owner.fresh(card)["attempts"] == 1


@pytest.mark.parametrize("max_attempts", [1, 3])
def test_claims_that_their_holder_resumes_cost_nothing(owner, ada, clock, max_attempts):
    owner.configure(max_attempts=max_attempts)
    claims = [ada.claim(owner.card(title), lease_seconds=60) for title in "abc"]
    for _ in range(4):
        outlast(owner, clock)
        assert {ada.refused("heartbeat", claim) for claim in claims} == {(409, "run_ended")}
        outlast(owner, clock, 200)
        claims = [ada.claim(claim["card"], lease_seconds=60) for claim in claims]
        assert {(claim["card"]["attempts"], claim["card"]["hold"]) for claim in claims} == {(0, None)}
    assert (owner.needs(), owner.get("dispatcher/status")["agents"][0]["runs_today"] <= 3) == ([], True)


def test_a_resumed_claim_keeps_its_updates(owner, ada, clock):
    card = owner.card("one")
    claim = ada.next(lease_seconds=60)
    owner.steer("comments", card, body="Before")
    ada.call("heartbeat", claim)
    outlast(owner, clock)
    owner.steer("comments", card, body="Meanwhile")
    assert [(one["n"], one["text"]) for one in ada.call("heartbeat", ada.claim(card))["updates"]] == [(2, "Meanwhile")]


def test_a_sleeper_that_lost_its_card_to_another_has_not_cost_it_an_attempt(owner, ada, clock):
    card = owner.card("one")
    claim = ada.next(lease_seconds=60)
    outlast(owner, clock)
    owner.agent("bob").claim(card)
    ada.refused("heartbeat", claim)
    assert ada.refusal("POST", f"cards/{card['id']}/claim") == (409, "already_claimed")
    assert owner.fresh(card)["attempts"] == 0


def test_a_card_that_kills_its_agent_is_still_used_up(owner, ada, clock):
    card = owner.card("one")
    for _ in range(3):
        assert ada.offers() == ["one"]
        ada.claim(card, lease_seconds=60)
        outlast(owner, clock)
        outlast(owner, clock, 130)
    assert owner.fresh(card)["hold"] == "attempts"


@pytest.mark.parametrize("comes", [True, False])
def test_the_last_attempt_waits_a_bounded_time_for_a_second_agent(owner, clock, comes):
    broken, good = owner.agent("broken"), owner.agent("good")
    busy = good.claim(owner.card("long"))
    card = owner.card("one")
    for _ in range(2):
        broken.call("fail", broken.next())
        outlast(owner, clock)
    assert (broken.next(), "reserved" in owner.why(card)) == (None, True)
    owner.card("behind")
    assert broken.call("complete", broken.next())["card"]["title"] == "behind"
    if comes:
        assert good.call("complete", busy, next=True)["next"]["card"]["title"] == "one"
    else:
        assert outlast(owner, clock, retries.SECOND_AGENT_WAIT.total_seconds()) == {"one": "broken"}


def test_an_agent_that_always_releases_is_stopped_and_holds_no_card(owner, clock):
    ada = owner.agent("ada")
    for n in range(20):
        owner.card(f"c{n}")
    for _ in range(15):
        while claim := ada.next():
            ada.call("release", claim)
        outlast(owner, clock, 6 * 3600)
    ada.get("me")
    assert (owner.all("cards", hold="attempts"), owner.needs()) == ([], ["agent_tripped"])


def test_a_card_that_always_brings_a_pause_starves_no_other_and_is_shown(owner, clock):
    ada, done = owner.agent("ada"), []
    greedy, *_ = (owner.card(title) for title in ("greedy", "b", "c"))
    for _ in range(7):
        claim = ada.next()
        if claim["card"]["title"] == "greedy":
            ada.post("me/pause", until=clock.after(5 * 3600))
            ada.call("release", claim)
            outlast(owner, clock, 5 * 3600 + 1)
        else:
            done.append(ada.call("complete", claim)["card"]["title"])
    ada.get("me")
    assert (done, owner.fresh(greedy)["attempts"], owner.needs()) == (["b", "c"], 0, ["stalled"])


def test_blameless_releases_trip_nothing_but_are_bounded(owner, ada):
    card = owner.card("one")
    for _ in range(retries.MAX_INTERRUPTIONS):
        assert owner.needs() == []
        ada.call("release", ada.next(), reason="A merge conflict.", blameless=True)
    assert owner.fresh(card)["hold_reason"] == "Interrupted 20 times. A merge conflict."


def test_rotating_a_token_costs_no_attempt(owner, ada, clock):
    card = owner.card("one")
    ada.next(lease_seconds=60)
    owner.post("agents/ada/token")
    assert (outlast(owner, clock), owner.fresh(card)["attempts"]) == ({"one": "ada"}, 0)


def test_a_deactivated_owner_loses_no_attempt_and_is_not_dispatched(owner, outsider, ada, clock):
    owner.card("one"), owner.card("two")
    ada.next(lease_seconds=60)
    with change(outsider.id, "user:outsider") as current:
        owners.edit_owner(current, User.objects.get(id=owner.id), is_active=False)
    assert outlast(owner, clock) == {}
    assert set(owner.user.boards.values_list("cards__status", "cards__attempts")) == {("todo", 0)}


@pytest.mark.parametrize("comes", [True, False])
def test_rejected_work_waits_a_short_time_for_its_author(owner, clock, comes):
    owner.patch("boards/main", review=True)
    ada, card, _ = owner.agent("ada"), owner.card("one"), owner.card("two")
    busy = ada.call("complete", ada.next(), next=True)["next"]
    bob = owner.agent("bob")
    owner.steer("reject", card, comment="Again")
    assert (bob.next(), "ada" in owner.why(card)["reserved"]) == (None, True)
    if comes:
        assert ada.call("complete", busy, next=True)["next"]["card"]["title"] == "one"
    else:
        assert outlast(owner, clock, 31) == {"one": "bob"}


def test_a_claim_whose_answer_never_arrived_costs_nothing(owner, ada, clock):
    card, keyed = owner.card("one"), {"headers": {"Idempotency-Key": "k"}}
    ada.expect("POST", "me/next", {"lease_seconds": 60}, **keyed)
    outlast(owner, clock)
    assert ada.refusal("POST", "me/next", {"lease_seconds": 60}, **keyed) == (409, "run_ended")
    assert owner.fresh(card)["attempts"] == 0


def test_a_pin_ends_a_reservation(owner, ada):
    card = owner.card("one")
    ada.call("complete", ada.next(), review="Unsure")
    owner.agent("bob")
    owner.steer("reject", card, comment="Again")
    owner.edit(card, assignee="bob")
    assert owner.dispatch() == {"one": "bob"}
