import pytest


def test_cards_go_by_priority_then_age_pooled_across_boards_within_the_cap(owner):
    owner.board("side")
    for name in ("ada", "bob"):
        owner.agent(name, ["main", "side"])
    owner.card("old", priority="low")
    young = owner.card("young", priority=1)
    owner.card("urgent", board="side", priority="urgent")

    assert owner.dispatch() == {"urgent": "ada", "old": "bob"}
    assert [owner.dispatch() for _ in range(10)] == [{}] * 10
    assert list(owner.why(young)) == ["at_capacity"]


def test_the_cap_counts_offers_and_claims_together(owner):
    ada = owner.agent("ada", max_concurrent=2)
    for title in "abc":
        owner.card(title)
    claim = ada.next()
    assert (ada.offers(), owner.dispatch()) == (["b"], {})
    ada.call("complete", claim)
    assert ada.offers() == ["b", "c"]


def test_a_flexible_card_makes_way_for_one_that_only_one_agent_can_take(owner):
    owner.board("side")
    owner.agent("ada", ["main", "side"]), owner.agent("bob")
    owner.card("either", priority=2), owner.card("only ada", board="side")
    assert owner.dispatch() == {"either": "bob", "only ada": "ada"}


@pytest.mark.parametrize("label", ["claimable", "Fleet:Claimable", " CLAIMABLE "])
@pytest.mark.parametrize("status", ["open", "todo", "ready", "backlog"])
def test_candidates(owner, label, status):
    owner.agent("ada")
    owner.card("one", label, claimable=False, status=status)
    assert owner.dispatch() == {"one": "ada"}


def test_the_ready_list_preview_and_why_agree(owner):
    owner.agent("ada", max_concurrent=50)
    waiting = {
        "not_claimable": owner.card("plain", claimable=False),
        "not_waiting": owner.card("stuck", status="blocked"),
        "blocked": owner.card("behind", "blocked-on:plain"),
        "held": owner.steer("hold", owner.card("held")),
    }
    ready = [owner.card("late", priority=-1), owner.card("soon", priority=3)][::-1]

    assert owner.all("cards", ready=True) == ready
    assert [one["card"] for one in owner.get("dispatcher/preview")["assignments"]] == [card["id"] for card in ready]
    assert [owner.why(card) for card in ready] == [{}, {}]
    assert [list(owner.why(card)) for card in owner.all("cards", ready=False)] == [[code] for code in waiting]


def test_an_agent_without_the_grant_never_gets_sees_or_claims_a_card(owner):
    owner.board("side")
    stranger, card = owner.agent("stranger", ["side"]), owner.card("secret")

    assert (owner.dispatch(), stranger.next()) == ({}, None)
    assert "no_grant" in owner.why(card)
    assert stranger.all("cards") == stranger.all("cards", search="secret") == []
    assert [board["slug"] for board in stranger.all("boards")] == ["side"]
    for path in ("", "/why", "/runs", "/comments"):
        assert stranger.refusal("GET", f"cards/{card['id']}{path}") == (404, "not_found")
    assert stranger.refusal("POST", f"cards/{card['id']}/claim") == (404, "not_found")
    owner.edit(card, assignee="stranger")
    assert owner.dispatch() == {}


def test_an_expired_offer_is_cleared_and_its_agent_gets_no_more_until_heard_from(owner, clock):
    ada = owner.agent("ada", max_concurrent=2)
    pooled, pinned = owner.card("pooled"), owner.card("pinned", assignee="@ada")
    assert len(owner.dispatch()) == 2

    clock.skip(301)

    assert owner.dispatch() == {}
    assert [owner.fresh(card)["assignee"] for card in (pooled, pinned)] == [None, "ada"]
    assert list(owner.why(pooled)) == ["silent"]
    assert owner.fresh(pooled)["attempts"] == 0
    assert ada.offers() == ["pooled", "pinned"]


def test_an_unseen_offer_does_not_keep_a_card_from_an_agent_that_asks(owner):
    owner.agent("asleep")
    awake, card = owner.agent("awake"), owner.card("one")
    assert owner.dispatch() == {"one": "asleep"}
    assert awake.next()["card"]["id"] == card["id"]
    assert [run["state"] for run in owner.runs(card)] == ["withdrawn", "claimed"]


def test_an_offer_that_was_seen_stays(owner):
    ada, bob = owner.agent("ada"), owner.agent("bob")
    owner.card("one")
    assert ada.offers() == ["one"]
    assert bob.next() is None


def test_a_retry_prefers_an_agent_that_has_not_failed_the_card(owner, clock):
    ada = owner.agent("ada")
    card = owner.card("one")
    ada.call("fail", failed := ada.next(), reason="It broke.")
    bob = owner.agent("bob")

    assert (owner.dispatch(), list(owner.why(card))) == ({}, ["retry_backoff"])
    clock.skip(31)
    assert owner.dispatch() == {"one": "bob"}
    assert bob.next()["context"]["notes"] == [
        {"run": failed["run"], "agent": "ada", "outcome": "failed", "text": "It broke.", "saved": None, "commit": None}
    ]


def test_routing_sends_cards_by_the_first_matching_rule(owner):
    for name in ("ada", "bob", "cy"):
        owner.agent(name, max_concurrent=5)
    owner.card("Fix the API", "UI"), owner.card("An api for all"), owner.card("done", "ui", status="done")
    rules = ["rebalance", "--board", "main", "--rule", "ui=cy", "--rule", "title:API=bob"]

    assert owner.command(*rules) == {"changed": 2}
    assert owner.command(*rules) == {"changed": 0}
    assert owner.dispatch() == {"Fix the API": "cy", "An api for all": "bob"}
    assert owner.post("boards/main/rebalance", routing=[{"label": "ui", "agents": ["ada"]}]) == {"changed": 2}
    assert owner.dispatch() == {"Fix the API": "ada"}
    assert owner.refusal("PATCH", "boards/main", {"routing": [{"label": "ui", "agents": ["nobody"]}]})[0] == 400


def test_the_last_pass_may_be_one_inside_an_agents_call(owner):
    owner.card("one")
    owner.agent("ada").next()
    assert owner.get("dispatcher/status")["last_pass"]["assigned"] == 1
