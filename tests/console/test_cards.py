from console.markdown import render
from core.change import OwnerBusy


def form_of(card):
    return f"boards/card/{card['id']}/change/"


def test_a_new_card_is_claimable_and_audited(person, owner):
    owner.card("first")
    person.submit("boards/card/add/", title="Two", priority="high", tags='ui, "a, b"', waits_for="first", body="a\r\nb")
    card = owner.get("cards", search="Two")["results"][0]
    assert (card["priority"], card["body"]) == (3, "a\nb")
    assert card["labels"] == ["ui", "a, b", "claimable", "blocked-on:first"]
    assert [(e["actor"], e["action"]) for e in owner.all("audit", card=card["id"])] == [("user:owner", "card.created")]


def test_saving_an_untouched_form_changes_nothing(person, owner):
    card = owner.card("one", 'a, "b"', "blocked-on:x", body="\n two\nlines\n", not_before="2099-01-01T10:00:30Z")
    assert "Saved" in person.submit(form_of(card)).text
    assert owner.fresh(card) == card


def test_saving_a_title_does_not_undo_what_happened_since_the_form_opened(person, owner):
    card, ada = owner.card("one"), owner.agent("ada")
    form = person.open(form_of(card))
    claim = ada.claim(card)
    owner.edit(card, labels=["claimable", "new"])
    person.submit(form, title="Better")
    now = owner.fresh(card)
    assert (now["title"], now["status"], now["labels"]) == ("Better", "in_progress", ["claimable", "new"])
    ada.call("complete", claim)


def test_a_cycle_is_refused_on_the_form_which_keeps_what_was_typed(person, owner):
    first, _ = owner.card("a"), owner.card("b", "blocked-on:a")
    page = person.submit(form_of(first), title="Typed", waits_for="b")
    assert "cycle" in page.text and page.fields["title"] == ["Typed"] and "Saved" not in page.text
    assert owner.fresh(first) == first


def test_a_taken_key_and_a_bad_priority_are_named(person, owner):
    owner.card("a")
    assert "has the key" in person.submit("boards/card/add/", title="x", key="A").text
    assert "whole number" in person.submit("boards/card/add/", title="x", priority="soon").text
    assert "beyond" in person.submit("boards/card/add/", title="x", priority="9" * 30).text
    assert len(owner.all("cards")) == 1


def test_a_write_during_a_long_job_is_refused_at_once(person, owner, monkeypatch):
    def busy(*_, **__):
        raise OwnerBusy

    card = owner.card("one")
    monkeypatch.setattr("console.owner.change", busy)
    assert "try again shortly" in person.submit(form_of(card), title="x").text
    assert "try again shortly" in person.press(f"card/{card['id']}/hold/").text
    assert "try again shortly" in person.in_bulk("boards/card/", "hold", card["id"]).text


def test_hold_ends_the_claim_and_resume_lifts_it(person, owner):
    card, ada = owner.card("one"), owner.agent("ada")
    claim = ada.claim(card)
    person.press(f"card/{card['id']}/hold/", reason="Not yet")
    assert ada.refused("complete", claim) == (409, "run_ended")
    assert "Not yet" in person.open("board/main/").text
    person.press(f"card/{card['id']}/resume/")
    assert owner.dispatch() == {"one": "ada"}


def test_reassign_pins_and_pools(person, owner):
    card, _ = owner.card("one"), owner.agent("ada")
    for name, pinned in (("ada", True), ("", False)):
        person.press(f"card/{card['id']}/reassign/", agent=name)
        assert owner.fresh(card)["pinned"] is pinned


def test_review_needs_a_reason_to_reject_and_approves_only_the_result_that_was_shown(person, owner):
    owner.patch("boards/main", review=True)
    card, ada = owner.card("one"), owner.agent("ada")
    at, first = f"card/{card['id']}/", ada.claim(card)
    ada.call("complete", first, result="**Try** one")
    assert "<strong>Try</strong>" in person.open(at).html and "ready for your review" in person.open("").text
    assert "Say what is wrong" in person.press(at + "reject/").text
    person.press(at + "reject/", reason="Again")
    assert "not in_review" in person.press(at + "approve/").text
    ada.call("complete", second := ada.claim(card))
    assert "newer result" in person.press(at + "approve/", run=first["run"]).text
    person.press(at + "approve/", run=second["run"])
    assert owner.fresh(card)["status"] == "done"
    person.press(at + "rerun/")
    assert owner.fresh(card)["status"] == "todo"


def test_a_bulk_action_over_all_pages_keeps_to_the_filter_through_its_confirmation(person, owner):
    ids = [owner.card(title)["id"] for title in ("old a", "old b", "new")]
    asking = person.in_bulk("boards/card/?q=old", "delete_cards", ids[0], select_across=1)
    assert "Delete 2 cards?" in asking.text and len(owner.all("cards")) == 3
    person.submit(asking, confirmed="yes")
    assert [card["title"] for card in owner.all("cards")] == ["new"]


def test_bulk_edit_changes_only_the_chosen_cards_and_fields(person, owner):
    chosen, other = owner.card("a", "x", priority=2), owner.card("b", "x")
    form = person.in_bulk("boards/card/", "edit_alike", chosen["id"])
    assert "Edited 1 card." in person.submit(form, confirmed="yes", add_labels="y", remove_labels="X").text
    assert (owner.fresh(chosen)["labels"], owner.fresh(chosen)["priority"]) == (["claimable", "y"], 2)
    assert owner.fresh(other) == other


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


def test_markdown_loads_no_image_and_links_only_to_the_web():
    html = render("![x](https://example.com/a.png) [y](data:text/html,x) <b>z</b>")
    assert "<img" not in html and "<b>" not in html
    assert html.count("<a ") == 1 and 'href="https://example.com/a.png"' in html
