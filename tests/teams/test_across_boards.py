import pytest


@pytest.fixture(autouse=True)
def api(owner):
    return owner.board("api")


def refusal(owner, card, *labels):
    response = owner.ask("PATCH", f"cards/{card['id']}", {"labels": list(labels)})
    assert response.status_code == 409
    return response.json()


def test_a_card_waits_for_one_on_another_board_and_gets_its_result(owner):
    ada = owner.agent("ada", boards=("main", "api"))
    page, schema = owner.card("page", "blocked-on:API#schema"), owner.card("Schema", board="api")
    assert owner.why(page)["blocked"] == "It waits for api#Schema (todo)."
    ada.call("complete", ada.claim(schema), result="Version 2.", evidence={"commit": "abc"})
    [result] = ada.next()["context"]["results"]
    assert (result["key"], result["result"], result["commit"]) == ("api#Schema", "Version 2.", "abc")


def test_an_agent_learns_nothing_of_a_board_that_it_has_no_grant_on(owner):
    ada, bob = owner.agent("ada", scope="project_tasks_manage"), owner.agent("bob", boards=("api",))
    owner.card("schema", board="api"), owner.card("page", "blocked-on:api#schema")
    bob.call("complete", bob.next(), result="Secret.")
    assert ada.next()["context"]["results"] == []
    mine = {"board": "main", "title": "x", "labels": ["blocked-on:api#schema"]}
    assert ada.refusal("POST", "cards", mine) == (403, "forbidden")


def test_another_owners_board_is_unknown(owner, outsider):
    outsider.board("theirs"), outsider.card("x", board="theirs")
    assert "blocked" not in owner.why(owner.card("page", "blocked-on:theirs#x"))


def test_a_key_of_the_cards_own_board_wins(owner):
    owner.card("api#1", status="done"), owner.card("1", board="api")
    assert "blocked" not in owner.why(owner.card("page", "blocked-on:api#1"))


def test_a_cycle_across_boards_is_refused(owner):
    first = owner.card("a")
    owner.card("b", "blocked-on:main#a", board="api")
    assert set(refusal(owner, first, "blocked-on:api#b")["cycle"]) == {"main#a", "api#b"}
    owner.edit(first, labels=["blocked-on:api#later"])
    later = {"board": "api", "key": "later", "title": "x", "labels": ["blocked-on:b"]}
    assert owner.refusal("POST", "cards", later) == (409, "cycle")


def test_a_cycle_through_the_boards_orders_is_refused(owner):
    for slug in ("main", "api"):
        owner.patch(f"boards/{slug}", order="sequential")
    owner.card("a1", "blocked-on:api#b2"), owner.card("a2")
    first, second = owner.card("b1", board="api"), owner.card("b2", board="api")
    assert "order" in refusal(owner, first, "blocked-on:main#a2")["detail"]
    owner.patch("boards/main", order="priority")
    owner.edit(first, labels=["blocked-on:main#a2"]), owner.edit(second, labels=["blocked-on:main#a2"])
    assert owner.refusal("PATCH", "boards/main", {"order": "sequential"}) == (409, "cycle")


def test_a_ref_follows_its_board_and_card_as_they_come_change_and_go(owner):
    page = owner.card("page", "blocked-on:late#x", "blocked-on:x")
    for _ in range(2):
        assert ("blocked" in owner.why(page), "late#x" in owner.why(page)["unknown_ref"]) == (False, True)
        owner.board("late"), owner.card("x", board="late")
        assert "blocked" in owner.why(page)
        owner.delete("boards/late")
    owner.board("late")
    owner.edit(owner.card("x", board="late"), key="y")
    assert owner.fresh(page)["labels"] == ["claimable", "blocked-on:late#y", "blocked-on:x"]
    assert "blocked" in owner.why(page)


def test_a_parked_card_that_another_board_waits_behind_needs_a_person(owner):
    owner.agent("ada")
    schema, _ = owner.card("schema", board="api", claimable=False), owner.card("page", "blocked-on:api#schema")
    assert [item["card"] for item in owner.get("boards/main/report")["needs_a_person"]] == [schema["id"]]
