import pytest


@pytest.fixture
def ada(owner):
    return owner.agent("ada")


@pytest.mark.parametrize("enabled", [True, False])
def test_manual_claims_answer_alike_with_dispatch_on_and_off(owner, ada, enabled):
    owner.configure(enabled=enabled)
    owner.board("line", order="sequential")
    owner.post("grants", agent="ada", board="line")
    bob = owner.agent("bob")
    refused = {
        "held": owner.steer("hold", owner.card("held")),
        "blocked": owner.card("blocked", "blocked-on:held"),
        "pinned": owner.card("pinned", assignee="bob"),
        "not_waiting": owner.card("finished", status="done"),
        "already_claimed": bob.claim(owner.card("taken"))["card"],
        "out_of_turn": [owner.card(title, board="line") for title in ("first", "second")][1],
    }
    allowed = [owner.card("labelled"), owner.card("unlabelled", claimable=False), owner.card("over the cap")]
    owner.dispatch()

    for code, card in refused.items():
        assert ada.refusal("POST", f"cards/{card['id']}/claim") == (409, code)
    assert [ada.claim(card)["card"]["claimed_by"] for card in allowed] == ["ada"] * 3


def test_a_manual_claim_beats_an_offer_and_counts_toward_the_cap(owner, ada):
    bob, card = owner.agent("bob"), owner.card("one")
    assert ada.offers() == ["one"]
    bob.claim(card)
    assert ada.offers() == []
    owner.card("two", assignee="bob")
    assert owner.dispatch() == {}


ENDINGS = {
    "moved to cancelled": lambda owner, card: owner.edit(card, status="cancelled"),
    "held (manual)": lambda owner, card: owner.steer("hold", card),
    "held (backlog)": lambda owner, card: owner.edit(card, status="backlog"),
    "held (drained)": lambda owner, card: owner.post("agents/ada/cancel-tasks"),
    "reassigned": lambda owner, card: owner.edit(card, assignee=owner.agent("other", []).name),
    "card was deleted": lambda owner, card: owner.delete(f"cards/{card['id']}"),
    "board was deleted": lambda owner, card: owner.delete("boards/main"),
    "grant was revoked": lambda owner, card: owner.delete(f"grants/{owner.all('grants')[0]['id']}"),
}


@pytest.mark.parametrize("why", ENDINGS)
def test_a_change_ends_a_claim_at_once_and_the_holder_is_told_why(owner, ada, why):
    card = owner.card("one")
    claim = ada.next()
    ENDINGS[why](owner, card)

    for verb in ("heartbeat", "complete", "fail", "release"):
        response = ada.ask("POST", f"cards/{card['id']}/{verb}", {"run": claim["run"]})
        assert (response.status_code, response.json()["code"]) == (409, "run_ended")
        assert why in response.json()["detail"]
    assert ada.get("me/inbox") == {"offers": [], "claims": []}
    assert owner.all("cards", status="in_progress,done") == []


@pytest.mark.parametrize("why", ENDINGS)
def test_a_change_ends_an_offer_at_once(owner, ada, why):
    card = owner.card("one")
    assert ada.offers() == ["one"]
    ENDINGS[why](owner, card)
    assert ada.next() is None


def test_an_edit_that_leaves_the_run_valid_keeps_it(owner, ada):
    card = owner.card("one")
    claim = ada.next()
    owner.edit(card, title="renamed", priority=3, assignee="ada", status="in_progress")
    assert [update["kind"] for update in ada.call("heartbeat", claim)["updates"]] == ["edit"]
    assert ada.call("complete", claim)["card"]["status"] == "done"


def test_deleting_an_agent_pools_its_claim_and_holds_its_pinned_cards(owner, ada):
    owner.card("running")
    ada.next()
    pinned = owner.card("pinned", assignee="ada")
    owner.agent("bob", max_concurrent=2)
    owner.delete("agents/ada")
    assert owner.dispatch() == {"running": "bob"}
    assert owner.fresh(pinned)["hold"] == "drained"
    assert ada.refusal("POST", "me/next") == (401, "unauthorized")


def test_a_holder_that_heartbeats_keeps_its_card_through_ten_leases(owner, ada, clock):
    owner.agent("bob"), owner.card("one")
    claim = ada.next(lease_seconds=60)
    for _ in range(20):
        clock.skip(40)
        assert owner.dispatch() == {}
        ada.call("heartbeat", claim)
    assert ada.call("complete", claim)["card"]["attempts"] == 0


@pytest.mark.parametrize("successor", ["ada", "bob"])
def test_a_silent_holder_loses_its_card_and_cannot_overwrite_its_successor(owner, ada, clock, successor):
    heir, card = ada if successor == "ada" else owner.agent("bob"), owner.card("one")
    stale = ada.next(lease_seconds=60)
    for seconds in (61, 31):
        clock.skip(seconds)
        owner.dispatch()
    claim = heir.next()

    assert ada.refused("complete", stale, result="late") == (409, "run_ended")
    assert owner.fresh(card) == claim["card"]
    heir.call("complete", claim, result="in time")
    results = [(run["state"], run["result"]) for run in owner.runs(card) if run["claimed_at"]]
    assert results == [("expired", "late"), ("completed", "in time")]


def test_a_late_result_counts_while_nobody_has_claimed_the_card_since(owner, ada, clock):
    bob, _ = owner.agent("bob"), owner.card("one")
    claim = ada.next(lease_seconds=60)
    for seconds in (61, 31):
        clock.skip(seconds)
        owner.dispatch()
    assert bob.offers() == ["one"]
    assert ada.call("complete", claim, result="late")["card"]["status"] == "done"
    assert bob.offers() == []


def test_repeating_a_call_records_it_once(owner, ada):
    first, _, _ = (owner.card(title) for title in ("one", "two", "three"))
    key = {"Idempotency-Key": "k1"}
    claim = ada.expect("POST", "me/next", headers=key)
    assert ada.expect("POST", "me/next", headers=key) == ada.claim(first) == claim

    done = ada.call("complete", claim, result="first", cost=2, next=True)
    assert ada.call("complete", claim, result="again", cost=2, next=True) == done
    assert [run["result"] for run in owner.runs(first)] == ["first"]
    assert len(owner.all("audit", action="card.completed")) == 1
    assert owner.get("dispatcher/status")["agents"][0]["cost_today"] == 2
    assert [ada.call("fail", done["next"])["attempts"] for _ in range(2)] == [1, 1]


def test_a_run_serves_only_its_own_agent_and_card(owner, ada):
    bob = owner.agent("bob")
    owner.card("one")
    claim, other = ada.next(), owner.card("two")
    for verb in ("heartbeat", "complete", "fail", "release"):
        assert bob.refused(verb, claim) == ada.refused(verb, claim | {"card": other}) == (404, "not_found")


def test_releasing_costs_no_attempt_but_does_not_go_on_for_ever(owner, ada):
    card, releases = owner.card("one"), 0
    while claim := ada.next():
        assert ada.call("release", claim)["attempts"] == 0
        releases += 1
    assert (releases, owner.fresh(card)["hold"]) == (10, "attempts")
    owner.steer("resume", card)
    assert ada.next()


def test_a_rotated_token_stops_working(owner, ada):
    ada.token, old = owner.post("agents/ada/token")["token"], ada.token
    assert ada.get("me")["boards"] == ["main"]
    ada.token = old
    assert ada.refusal("GET", "me") == (401, "unauthorized")
