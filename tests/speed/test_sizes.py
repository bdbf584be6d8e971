"""What must still hold once a workspace is large. Limits are lowered, so that a few rows pass them."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dispatch_queue import attention, filters, report, retention
from dispatch_queue.models import Config
from tests.support.cast import Owner


def titles(cards):
    return [card["title"] for card in cards]


def statements(call):
    with CaptureQueriesContext(connection) as queries:
        call()
    return len(queries)


def test_other_boards_do_not_crowd_a_boards_needs_out_of_its_report(owner, monkeypatch):
    monkeypatch.setattr("dispatch_queue.attention.cards.MOST", 1)
    owner.board("older"), owner.card("theirs", board="older", status="in_review")
    ours = owner.card("ours", status="in_review")
    assert [item["card"] for item in owner.get("boards/main/report")["needs_a_person"]] == [ours["id"]]


def test_a_report_says_that_dispatch_is_off_when_its_board_waits_for_another(owner):
    owner.board("api"), owner.agent("ada", boards=("main", "api")), owner.configure(enabled=False)
    owner.card("schema", board="api"), owner.card("page", "blocked-on:api#schema")
    assert [item["cause"] for item in owner.get("boards/main/report")["needs_a_person"]] == ["disabled"]


@pytest.mark.parametrize("small", [0, 100])
def test_a_report_is_the_same_by_cards_and_by_runs(owner, clock, monkeypatch, small):
    monkeypatch.setattr(report, "_SMALL", small)
    owner.board("other")
    ada = owner.agent("ada", boards=("main", "other"))
    ada.call("complete", ada.claim(owner.card("early")), cost=1)
    clock.skip(60)
    since, twice, gone = clock.after(0), owner.card("twice"), owner.card("gone")
    for _ in range(2):
        owner.steer("rerun", twice), ada.call("complete", ada.claim(twice), cost=2)
    ada.call("fail", ada.claim(gone), cost=8), owner.delete(f"cards/{gone['id']}")
    ada.call("fail", ada.claim(owner.card("failing")), cost=16)
    ada.call("complete", ada.claim(owner.card("elsewhere", board="other")), cost=32)
    found = owner.get("boards/main/report", since=since)
    assert [(card["title"], card["cost"]) for card in found["landed"]] == [("twice", 4)]
    assert (found["counts"]["landed"], titles(found["failures"])) == (1, ["failing"])
    assert found["cost_by_agent"] == [{"agent": "ada", "runs": 4, "cost": 28, "tokens": None}]
    assert titles(owner.get("boards/main/report")["landed"]) == ["early", "twice"]


def test_a_list_goes_on_from_its_cursor_when_its_status_has_become_common(owner, monkeypatch):
    for title in "abc":
        owner.card(title)
    first = owner.get("cards", status="todo", limit=2)
    monkeypatch.setattr(filters, "_are_few", lambda *_: False)
    assert titles(first["results"] + owner.get(first["next"])["results"]) == ["a", "b", "c"]


def test_a_search_ignores_case_in_any_script_and_has_no_wildcards(owner):
    owner.card("one", body="Größe of the CAFÉ, 100%"), owner.card("two", body="a Cafe")
    for text, found in {"café": ["one"], "caf": ["one", "two"], "OF THE": ["one"], "%": ["one"], "_": []}.items():
        assert titles(owner.all("cards", search=text)) == found


def test_statements_do_not_grow_with_boards_or_accounts(owner):
    def add(name):
        Owner(name), owner.board(name, order="waves")
        owner.card("draft", board=name, wave=1, claimable=False), owner.card("behind", board=name, wave=2)
        calls = (lambda: attention.needs_a_person(Config.of(owner.id)), lambda: retention.trim(timezone.now()))
        return [statements(call) for call in calls]

    assert add("first") == add("second")
    assert owner.needs().count("stalled") == 2
