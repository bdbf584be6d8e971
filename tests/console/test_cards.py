import re

import pytest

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
    monkeypatch.setattr("dispatch_queue.bulk.change", busy)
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
    assert "<strong>Try</strong>" in person.open(at).html and "your review" in person.open("").text
    assert "Say what is wrong" in person.press(at + "reject/").text
    person.press(at + "reject/", reason="Again")
    assert "not in_review" in person.press(at + "approve/").text
    ada.call("complete", second := ada.claim(card))
    assert "newer result" in person.press(at + "approve/", run=first["run"]).text
    person.press(at + "approve/", run=second["run"])
    assert owner.fresh(card)["status"] == "done"
    person.press(at + "rerun/")
    assert owner.fresh(card)["status"] == "todo"


def test_any_agent_lets_a_run_finish_and_another_agent_is_announced(person, owner):
    card, ada, _ = owner.card("one"), owner.agent("ada"), owner.agent("bob", boards=())
    at = f"card/{card['id']}/reassign/"
    person.press(at, agent="ada")
    claim = ada.claim(card)
    assert "ada keeps it" in person.press(at, agent="").text
    assert "ada has taken it meanwhile" in person.press(at, agent="bob").text
    ada.call("heartbeat", claim)
    assert "no grant on this board yet. ada is told to stop" in person.press(at, agent="bob", holder="ada").text
    assert ada.refused("heartbeat", claim) == (409, "run_ended")


@pytest.mark.parametrize("status", ["blocked", "in_progress"])
def test_a_card_that_nobody_will_move_can_be_resumed(person, owner, status):
    card, _ = owner.card("one", status=status), owner.agent("ada")
    assert "do-resume" in person.open(f"card/{card['id']}/").html
    person.press(f"card/{card['id']}/resume/")
    assert owner.dispatch() == {"one": "ada"}


def test_an_exact_key_comes_first(person, owner):
    for key in ("SHOP-42", "SHOP-421", *(f"SHOP-429{n}" for n in range(9))):
        owner.card(key)
    owner.agent("shop-42-helper")
    assert person.open("search/?s=shop-42").text.startswith("view_agenda SHOP-42 ")
    assert re.findall(r"SHOP-\d+", person.open("boards/card/?q=shop-42").text)[0] == "SHOP-42"
