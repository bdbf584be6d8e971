from unittest.mock import ANY

import pytest


@pytest.fixture
def ada(owner):
    return owner.agent("ada", max_concurrent=10)


def test_a_sequential_board_runs_one_card_at_a_time_whatever_the_priorities(owner, ada):
    owner.patch("boards/main", order="sequential")
    owner.card("third", position=30, priority=9), owner.card("first", position=10), owner.card("second", position=20)
    seen = []
    while claim := ada.next():
        assert ada.next() is None
        seen.append((claim["card"]["title"], [one["result"] for one in claim["context"]["results"]]))
        ada.call("complete", claim, result=f"{claim['card']['title']} result")
    assert seen == [("first", []), ("second", ["first result"]), ("third", ["second result"])]


def test_waves_open_one_by_one_and_leave_cards_without_a_wave_alone(owner, ada):
    owner.patch("boards/main", order="waves")
    first = [owner.card(title, wave=1) for title in "ab"]
    owner.card("later", wave=5, priority=9), owner.card("free")
    assert set(owner.dispatch()) == {"a", "b", "free"}
    owner.edit(first[0], status="done")
    assert owner.dispatch() == {}
    owner.edit(first[1], status="cancelled")
    assert owner.dispatch() == {"later": "ada"}


@pytest.mark.parametrize("advance_on", ["in_review", "done"])
def test_the_order_advances_at_review_or_at_approval(owner, ada, advance_on):
    owner.patch("boards/main", order="sequential", review=True, advance_on=advance_on)
    first, _ = owner.card("first"), owner.card("second")
    assert ada.call("complete", ada.next())["card"]["status"] == "in_review"
    assert ada.offers() == ["second"] * (advance_on == "in_review")
    assert owner.steer("approve", first)["status"] == "done"
    assert ada.offers() == ["second"]


def test_a_held_card_keeps_its_place_and_is_named(owner, ada):
    owner.patch("boards/main", order="sequential")
    first, second = owner.card("first"), owner.card("second")
    owner.steer("hold", first)
    assert owner.dispatch() == {}
    assert "first (held: manual)" in owner.why(second)["out_of_turn"]
    assert [(one["kind"], one["card"]) for one in owner.get("dispatcher/attention")["needs_a_person"]] == [
        ("stalled", first["id"])
    ]


def test_a_dependency_that_the_order_could_never_meet_is_refused(owner):
    first = owner.card("first", "blocked-on:second")
    owner.card("second")
    assert owner.refusal("PATCH", "boards/main", {"order": "sequential"}) == (409, "cycle")
    owner.edit(first, labels=[])
    owner.patch("boards/main", order="sequential")
    assert owner.refusal("PATCH", f"cards/{first['id']}", {"labels": ["blocked-on:second"]}) == (409, "cycle")


def test_rejected_work_goes_back_to_its_author_with_the_comment(owner):
    owner.patch("boards/main", review=True)
    owner.agent("bob")
    ada, card = owner.agent("ada"), owner.card("one")
    assert owner.refusal("POST", f"cards/{card['id']}/approve") == (409, "not_in_review")
    ada.call("complete", ada.claim(card), result="draft")

    owner.steer("reject", card, comment="Add tests.")

    assert owner.dispatch() == {"one": "ada"}
    context = ada.next()["context"]
    assert context["comments"] == [{"author": "user:owner", "body": "Add tests."}]
    note = {"agent": "ada", "outcome": "rejected", "text": "Add tests.\n\ndraft", "saved": None, "commit": None}
    assert context["notes"] == [{"run": ANY, **note}]
