import pytest

from dispatcher_project.errors import OperatorError


@pytest.fixture
def ada(owner):
    return owner.agent("ada")


def test_cancelled_tasks_stay_away_until_assigned_again(owner, ada):
    cards = [owner.card(f"c{n}", assignee="ada") for n in range(90)]
    ada.next()
    owner.agent("bob")

    assert owner.post("agents/ada/cancel-tasks") == {"cancelled": 90}

    assert owner.dispatch() == {}
    assert {(card["hold"], card["assignee"], card["status"]) for card in owner.all("cards")} == {
        ("drained", None, "todo")
    }
    assert owner.command("cancel_tasks", "ada") == {"cancelled": 0}
    owner.edit(cards[40], assignee="ada")
    assert owner.dispatch() == {"c40": "ada"}


def test_requeued_tasks_go_to_the_pool(owner, ada):
    owner.card("one", assignee="ada")
    ada.next()
    owner.agent("bob")
    assert owner.command("cancel_tasks", "ada", "--requeue") == {"cancelled": 1}
    assert owner.dispatch() == {"one": "bob"}


def test_moving_a_card_out_of_the_backlog_lifts_only_that_hold(owner, ada):
    parked, held = owner.card("parked"), owner.steer("hold", owner.card("held"), reason="Not yet.")
    for status, holds in (("backlog", ["backlog", "manual"]), ("ready", [None, "manual"])):
        assert [owner.edit(card, status=status)["hold"] for card in (parked, held)] == holds
    assert "Not yet." in owner.why(held)["held"]


def test_bulk_verbs_over_rest_touch_only_what_matches(owner, outsider):
    outsider.board()
    theirs = outsider.card("ui one", "ui")
    owner.card("ui one", "ui"), owner.card("ui two", "UI", status="done"), owner.card("other")

    def states():
        return [(card["status"], card["hold"], card["priority"]) for card in owner.all("cards")]

    assert owner.post("cards/hold", filter={"label": "ui"}) == {"changed": 1}
    assert states() == [("todo", "manual", 0), ("done", None, 0), ("todo", None, 0)]
    assert owner.post("cards/resume", filter={"board": "main"}) == {"changed": 1}
    assert owner.post("cards/rerun", cards=["UI TWO"]) == {"changed": 1}
    edit = {"set": {"priority": "high"}, "add_labels": ["big"], "remove_labels": ["Ui"]}
    assert owner.post("cards/edit", filter={"search": "ui"}, **edit) == {"changed": 2}
    assert states() == [("todo", None, 3), ("todo", None, 3), ("todo", None, 0)]
    assert owner.all("cards")[1]["labels"] == ["claimable", "big"]
    assert owner.refusal("POST", "cards/hold", {"cards": [theirs["id"]]}) == (404, "not_found")
    assert outsider.fresh(theirs) == theirs


@pytest.mark.parametrize(
    "body", [{}, {"filter": {}}, {"filter": {"status": []}}, {"cards": []}, {"filter": {"board": ""}}]
)
def test_a_bulk_verb_never_means_all_cards_by_accident(owner, body):
    assert owner.refusal("POST", "cards/rerun", body) == (400, "invalid")


def test_bulk_commands_take_keys_or_filters(owner, ada):
    owner.board("side")
    owner.card("T1"), owner.card("T1", board="side"), owner.card("T2", claimable=False)

    assert owner.command("hold", "t1", "--board", "main", "--reason", "Wait.") == {"changed": 1}
    assert owner.command("why", "T1", "--board", "main")["reasons"][0]["detail"].endswith("Wait.")
    assert owner.command("edit_cards", "T2", "--add-label", "claimable", "--set-priority", "high") == {"changed": 1}
    assert owner.command("resume", "--hold", "manual") == {"changed": 1}
    assert owner.dispatch() == {"T2": "ada"}
    for arguments, cause in (
        (["T1"], "several boards"),
        (["T9"], "no card 'T9'"),
        ([], "filter"),
        (["--board", ""], "empty"),
    ):
        with pytest.raises(OperatorError, match=cause):
            owner.command("rerun", *arguments)


def test_an_agent_needs_the_manage_grant_to_write_cards_and_cannot_start_work_unasked(owner, ada):
    manager = owner.agent("manager", scope="project_tasks_manage")
    new = {"board": "main", "title": "Idea", "labels": ["Claimable", "ui"]}
    assert ada.refusal("POST", "cards", new) == (403, "forbidden")
    card = manager.post("cards", **new)
    assert card["labels"] == manager.patch(f"cards/{card['id']}", labels=new["labels"])["labels"] == ["ui"]
    owner.steer("hold", card)
    assert manager.refusal("PATCH", f"cards/{card['id']}", {"status": "ready"}) == (403, "forbidden")
    owner.patch("boards/main", agent_cards_claimable=True)
    assert manager.post("cards", **new)["labels"] == new["labels"]


def test_an_agent_cannot_close_a_card_past_its_review(owner):
    owner.patch("boards/main", review=True)
    manager, card = owner.agent("manager", scope="project_tasks_manage"), owner.card("one")
    manager.next()
    for status in ("done", "cancelled"):
        assert manager.refusal("PATCH", f"cards/{card['id']}", {"status": status}) == (403, "forbidden")


def test_a_bulk_hold_keeps_an_earlier_reason(owner):
    owner.steer("hold", owner.card("one"), reason="Legal"), owner.card("two")
    owner.post("cards/hold", filter={"board": "main"}, reason="Freeze")
    assert [card["hold_reason"] for card in owner.all("cards")] == ["Legal", "Freeze"]


def test_a_held_card_cannot_be_approved(owner):
    card = owner.steer("hold", owner.card("one", status="in_review"))
    assert owner.refusal("POST", f"cards/{card['id']}/approve") == (409, "held")
    owner.steer("resume", card)
    assert owner.steer("approve", card)["status"] == "done"


def test_resume_restarts_a_card_that_nobody_works_on(owner, ada):
    running = ada.claim(owner.card("running"))["card"]
    stopped = [owner.card(status, status=status) for status in ("blocked", "in_progress")]
    assert [owner.steer("resume", card)["status"] for card in (running, *stopped)] == ["in_progress", "todo", "todo"]


@pytest.mark.parametrize("key", ["New", None])
def test_cards_go_on_waiting_for_one_whose_key_changes(owner, key):
    first, second = owner.card("first"), owner.card("second", "Blocked-On: FIRST")
    owner.edit(first, key=key)
    assert owner.fresh(second)["labels"] == ["claimable", f"blocked-on:{key or first['id']}"]
    assert "blocked" in owner.why(second)


def test_routing_can_change_after_an_agent_that_it_names_was_deleted(owner, ada):
    rules = [{"label": "ui", "agents": ["ada"]}]
    owner.patch("boards/main", routing=rules)
    owner.delete("agents/ada")
    owner.agent("bob")
    assert len(owner.patch("boards/main", routing=[*rules, {"label": "db", "agents": ["bob"]}])["routing"]) == 2
