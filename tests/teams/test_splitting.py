import pytest

from core import limits


@pytest.fixture
def ada(owner):
    owner.patch("boards/main", agent_cards_claimable=True)
    return owner.agent("ada")


def parts(*keys):
    return [{"key": key, "title": key} for key in keys]


def work_through(agent, splits):
    order = []
    while claim := agent.next():
        order.append(title := claim["card"]["title"])
        agent.call("split", claim, cards=splits.pop(title)) if title in splits else agent.call("complete", claim)
    return order


@pytest.mark.parametrize("order", ["sequential", "waves", "priority"])
def test_subtasks_run_in_their_parents_place_then_the_parent_then_the_next(owner, ada, order):
    owner.patch("boards/main", order=order)
    owner.card("big", wave=1), owner.card("next", wave=2)
    assert work_through(ada, {"big": parts("a", "b", "c")}) == ["big", "a", "b", "c", "big", "next"]


def test_a_sequential_board_keeps_nested_subtasks_in_line(owner, ada):
    owner.patch("boards/main", order="sequential")
    owner.card("big"), owner.card("next")
    splits = {"big": [{"key": "c", "title": "c", "blocked_on": ["a"]}, *parts("a", "b")], "a": parts("x", "y")}
    assert work_through(ada, splits) == ["big", "a", "x", "y", "a", "c", "b", "big", "next"]


def test_a_parent_comes_back_with_its_subtasks_results(owner, ada):
    big = owner.card("big", "role:backend", priority=3, body="The whole job.")
    claim = ada.next()
    assert claim["context"]["may_split"]
    for _ in range(2):
        ada.call("split", claim, markdown="It is too much.\n\n- [ ] T001 Make the table\n- [x] Read\n- [ ] Fill it")
    subtasks = owner.all("cards", parent=big["id"])
    assert [(card["key"], card["title"], card["priority"], card["labels"]) for card in subtasks] == [
        ("big.1", "Make the table", 3, ["role:backend", "claimable"]),
        ("big.2", "Fill it", 3, ["role:backend", "claimable", "blocked-on:big.1"]),
    ]
    for result in ("Made.", "Filled."):
        claim = ada.next()
        assert (claim["card"]["parent"], "The whole job." in claim["context"]["plan"]) == (big["id"], True)
        ada.call("complete", claim, result=result)
    back = ada.next()
    assert [one["result"] for one in back["context"]["results"]] == ["Made.", "Filled."]
    assert (back["card"]["attempts"], back["context"]["may_split"]) == (0, False)


def test_subtasks_start_unasked_only_where_the_board_allows_it(owner):
    ada, _ = owner.agent("ada"), owner.card("big")
    claim = ada.next()
    assert not claim["context"]["may_split"]
    ada.call("split", claim, cards=parts("a"))
    assert (ada.next(), owner.needs()) == (None, ["stalled"])


def test_an_agent_that_always_splits_stops_at_the_limit(owner, ada, clock):
    owner.card("big")
    owner.configure(max_attempts=1, breaker_failures=100)
    while claim := ada.next():
        response = ada.ask(
            "POST", f"cards/{claim['card']['id']}/split", {"run": claim["run"], "cards": parts("a", "b")}
        )
        if not response.is_success:
            assert (response.json()["code"], claim["context"]["may_split"]) == ("split_limit", False)
            ada.call("fail", claim)
    assert (len(owner.all("cards")), set(owner.needs())) == (7, {"out_of_attempts", "stalled"})


@pytest.mark.parametrize(
    ("body", "refusal"),
    [
        ({"cards": parts(*map(str, range(limits.SUBTASKS + 1)))}, (409, "split_limit")),
        ({"cards": parts("a", "A")}, (400, "invalid")),
        ({"cards": [{"title": "a", "blocked_on": ["typo"]}]}, (400, "invalid")),
        ({"cards": [{"title": "a", "blocked_on": ["big"]}]}, (409, "cycle")),
        ({"cards": [{"key": "a", "title": "a", "blocked_on": ["a"]}]}, (409, "cycle")),
        ({"markdown": "No list here."}, (400, "bad_plan")),
        ({}, (400, "invalid")),
    ],
)
@pytest.mark.parametrize("order", ["priority", "sequential"])
def test_a_refused_split_leaves_the_claim_and_makes_nothing(owner, ada, order, body, refusal):
    owner.patch("boards/main", order=order)
    claim = ada.claim(owner.card("big"))
    assert ada.refused("split", claim, **body) == refusal
    assert (len(owner.all("cards")), ada.call("complete", claim)["card"]["status"]) == (1, "done")


def test_a_checklist_keeps_its_order_on_a_board_that_has_none(owner, ada):
    big = owner.card("big")
    tasks = ["T1 Table", "T2 [P] Page", "T3 [P] Guide (depends on T4)", "T4 [P] Picture", "T5 Release"]
    ada.call("split", ada.next(), markdown="".join(f"- [ ] {task}\n" for task in tasks))
    labels = [card["labels"] for card in owner.all("cards", parent=big["id"])]
    waits = ["".join(label[-1] for label in own if label.startswith("blocked-on:")) for own in labels]
    assert waits == ["", "1", "14", "1", "234"]


def test_subtasks_follow_their_parent_when_it_moves(owner, ada):
    owner.patch("boards/main", order="sequential")
    big = owner.card("big", position=5)
    ada.call("split", ada.next(), cards=parts("a"))
    owner.card("other", position=3)
    owner.edit(big, position=1)
    assert work_through(ada, {}) == ["a", "big", "other"]


@pytest.mark.parametrize("deleted", [False, True])
def test_giving_up_a_parent_cancels_its_unfinished_subtasks(owner, ada, deleted):
    big = owner.card("big")
    ada.call("split", ada.next(), cards=parts("a", "b"))
    ada.call("split", ada.next(), cards=parts("x"))
    running = ada.next()
    owner.delete(f"cards/{big['id']}") if deleted else owner.edit(big, status="cancelled")
    assert {card["status"] for card in owner.all("cards")} == {"cancelled"}
    assert ada.refused("heartbeat", running) == (409, "run_ended")
