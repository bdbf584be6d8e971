"""An action applies to exactly the cards that were shown, and names any that it skipped."""

import pytest

from console import selections
from console.admin.cards import CardScreen
from console.models import Selection


@pytest.fixture
def two_to_a_page(monkeypatch):
    monkeypatch.setattr(CardScreen, "list_per_page", 2)


def titles(owner):
    return sorted(card["title"] for card in owner.all("cards"))


def test_all_means_those_that_the_list_had_through_its_confirmation(person, owner, two_to_a_page):
    shown = [owner.card(title, status="done") for title in "abc"]
    later = owner.card("later")
    listing = person.open("boards/card/?state=done")
    owner.edit(later, status="done")
    asking = person.in_bulk(listing, "delete_cards", shown[0]["id"], select_across=1)
    assert "Delete 3 cards?" in asking.text and len(titles(owner)) == 4
    owner.card("latest", status="done")
    owner.delete(f"cards/{shown[1]['id']}")
    assert "Deleted 2 cards. Skipped 1 (deleted meanwhile): “b b”." in person.submit(asking, confirmed="yes").text
    assert titles(owner) == ["later", "latest"]


def test_a_list_that_is_too_old_is_refused(person, owner, two_to_a_page, clock):
    cards = [owner.card(title) for title in "abc"]
    listing = person.open("boards/card/")
    clock.skip(selections.KEPT.total_seconds() + 1)
    assert "too old" in person.in_bulk(listing, "hold", cards[0]["id"], select_across=1).text
    clock.skip(selections.KEPT.total_seconds() + 1)
    owner.card("d"), person.open("boards/card/")
    assert [len(one.ids) for one in Selection.objects.all()] == [4]


def test_a_ticked_card_that_left_the_filter_is_still_acted_on_or_named(person, owner):
    running, finished = owner.card("running"), owner.card("finished")
    listing = person.open("boards/card/?state=waiting")
    owner.agent("ada").claim(running)
    owner.edit(finished, status="done")
    page = person.in_bulk(listing, "hold", [running["id"], finished["id"]])
    assert "Held 1 card. Skipped 1 (finished): “finished finished”." in page.text
    assert owner.fresh(running)["hold"] == "manual"


def test_approve_skips_a_result_that_came_after_the_list(person, owner):
    owner.patch("boards/main", review=True)
    ada, seen, redone = owner.agent("ada"), owner.card("seen"), owner.card("redone")
    for card in (seen, redone):
        ada.call("complete", ada.claim(card))
    listing = person.open("boards/card/?state=review")
    owner.steer("reject", redone, comment="Again")
    ada.call("complete", ada.claim(redone))
    page = person.in_bulk(listing, "approve", [seen["id"], redone["id"]])
    assert "Approved 1 card. Skipped 1 (the result came after the list was drawn): “redone redone”" in page.text
    assert [owner.fresh(card)["status"] for card in (seen, redone)] == ["done", "in_review"]


def test_emptying_the_last_page_keeps_the_filters(person, owner, two_to_a_page):
    first, *_ = (owner.card(title) for title in "abcde")
    page = person.in_bulk("boards/card/?state=waiting&p=3", "hold", first["id"])
    assert "State: Waiting" in page.text and "Page 2 of 2" in page.text


def test_bulk_edit_changes_only_the_chosen_cards_and_fields(person, owner):
    chosen, other = owner.card("a", "x", priority=2), owner.card("b", "x")
    claim = (ada := owner.agent("ada")).claim(chosen)
    form = person.in_bulk("boards/card/", "edit_alike", chosen["id"])
    edits = {"add_labels": "y", "remove_labels": "X", "assignee": "@any"}
    assert "Edited 1 card." in person.submit(form, confirmed="yes", **edits).text
    assert (owner.fresh(chosen)["labels"], owner.fresh(chosen)["priority"]) == (["claimable", "y"], 2)
    assert owner.fresh(other) == other
    ada.call("complete", claim)


def test_the_other_bulk_actions(person, owner):
    card = owner.card("a", claimable=False, status="in_review")
    for action, field, value in [
        ("approve", "status", "done"),
        ("rerun", "status", "todo"),
        ("hold", "hold", "manual"),
        ("resume", "hold", None),
        ("make_claimable", "labels", ["claimable"]),
    ]:
        person.in_bulk("boards/card/", action, card["id"], confirmed="yes")
        assert owner.fresh(card)[field] == value
