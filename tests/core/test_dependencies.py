import pytest


@pytest.fixture
def ada(owner):
    return owner.agent("ada", max_concurrent=10)


@pytest.mark.parametrize("closed", ["done", "cancelled"])
@pytest.mark.parametrize("by", ["id", "key"])
def test_a_blocked_card_waits_until_its_blocker_closes(owner, ada, closed, by):
    blocker = owner.card("First", claimable=False)
    card = owner.card("second", f"Blocked-On:{blocker[by]}")
    assert owner.dispatch() == {}
    assert "First" in owner.why(card)["blocked"]
    owner.edit(blocker, status=closed)
    assert owner.dispatch() == {"second": "ada"}


def test_unknown_refs_and_those_of_other_boards_fail_open(owner, ada):
    owner.board("side")
    elsewhere = owner.card("elsewhere", board="side")
    card = owner.card("one", "blocked-on:ghost", "blocked-on:elsewhere", f"blocked-on:{elsewhere['id']}")
    assert "ghost" in owner.why(card)["unknown_ref"]
    assert owner.dispatch() == {"one": "ada"}


def test_an_unknown_ref_blocks_once_its_card_appears_and_frees_when_that_is_deleted(owner, ada):
    owner.card("one", "blocked-on:late")
    assert ada.offers() == ["one"]
    late = owner.card("late", claimable=False)
    assert ada.offers() == []
    owner.delete(f"cards/{late['id']}")
    assert ada.offers() == ["one"]


def test_a_new_blocker_or_a_lost_label_leaves_a_claim(owner, ada):
    card = owner.card("one")
    claim = ada.next()
    owner.card("blocker", claimable=False)
    owner.edit(card, labels=["blocked-on:blocker"])
    assert ada.call("complete", claim)["card"]["status"] == "done"


def test_reopening_a_blocker_blocks_again(owner, ada):
    blocker = owner.card("blocker", claimable=False, status="done")
    owner.card("one", "blocked-on:blocker")
    assert ada.offers() == ["one"]
    owner.steer("rerun", blocker)
    assert ada.offers() == []


def test_a_cycle_is_refused_by_name_and_changes_nothing(owner):
    first = owner.card("a")
    owner.card("b", "blocked-on:a"), owner.card("c", "blocked-on:b")
    response = owner.ask("PATCH", f"cards/{first['id']}", {"labels": ["blocked-on:c"], "title": "new"})
    assert (response.status_code, response.json()["code"]) == (409, "cycle")
    assert set(response.json()["cycle"]) == {"a", "b", "c"}
    assert owner.fresh(first) == first


def test_a_cycle_is_also_refused_when_a_new_card_would_close_it(owner):
    owner.card("a", "blocked-on:b")
    for labels in (["blocked-on:a"], ["blocked-on:b"]):
        assert (
            owner.refusal("POST", "cards", {"board": "main", "title": "b", "key": "b", "labels": labels})[1] == "cycle"
        )
    assert len(owner.all("cards")) == 1
