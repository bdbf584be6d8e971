"""Schedules over REST, with the clock in the test's hand."""

from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from core.errors import Invalid
from dispatch_queue.schedules import cron, lifecycle, models


@pytest.fixture
def at(monkeypatch):
    """Sets the time, and does what a tick does."""

    def tick(moment):
        now = datetime.fromisoformat(moment)
        monkeypatch.setattr(timezone, "now", lambda: now)
        monkeypatch.setattr(models, "now", lambda: now)
        for owner_id in lifecycle.owners_due(now):
            lifecycle.make_due_cards(owner_id, now)

    return tick


def nightly(owner, **fields):
    return owner.post("schedules", **{"board": "main", "cron": "0 3 * * *", "title": "Chore"} | fields)


def fresh(owner, schedule):
    return owner.get(f"schedules/{schedule['id']}")


def test_a_card_is_made_at_its_time_and_an_agent_gets_it(owner, at):
    at("2031-01-10T12:00Z")
    schedule = nightly(owner, timezone="europe/berlin", body="Sweep.", labels=["role:ops"], priority="high")
    assert (schedule["timezone"], schedule["description"]) == ("Europe/Berlin", "At 03:00 every day")
    assert schedule["next_times"] == [f"2031-01-{day}T02:00:00Z" for day in (11, 12, 13)]
    assert schedule["next_at"] == schedule["next_times"][0]
    at("2031-01-11T01:59:59Z")
    assert owner.all("cards") == []
    at("2031-01-11T02:00:00Z")
    card = owner.agent("ada").next()["card"]
    assert (card["title"], card["body"], card["priority"]) == ("Chore", "Sweep.", 3)
    assert card["labels"] == ["role:ops", "claimable"]
    assert fresh(owner, schedule)["last_card"] == card["id"]


@pytest.mark.parametrize("ending", ["done", "cancelled", "deleted"])
def test_no_second_card_is_made_while_the_last_is_unfinished(owner, at, ending):
    at("2031-01-10T12:00Z")
    schedule = nightly(owner)
    at("2031-01-11T03:00Z")
    [card] = owner.all("cards")
    at("2031-01-12T03:00Z")
    owner.edit(card, status="in_review")
    at("2031-01-13T03:00Z")
    assert len(owner.all("cards")) == 1
    assert fresh(owner, schedule)["note"] == f"Skipped 2 times because the last card, {card['id']}, is unfinished."
    if ending == "deleted":
        owner.delete(f"cards/{card['id']}")
    else:
        owner.edit(card, status=ending)
    at("2031-01-14T03:00Z")
    now = fresh(owner, schedule)
    assert (now["note"], now["skipped"]) == (None, 0) and now["last_card"] != card["id"]


def test_an_outage_leaves_one_card(owner, at):
    at("2031-01-10T12:00Z")
    schedule = nightly(owner)
    at("2031-02-20T12:00Z")
    [card] = owner.all("cards")
    owner.edit(card, status="done")
    at("2031-02-20T12:00:01Z")
    assert len(owner.all("cards")) == 1
    assert fresh(owner, schedule)["next_at"] == "2031-02-21T03:00:00Z"


def test_times_that_pass_while_it_is_off_make_no_card(owner, at):
    at("2031-01-10T12:00Z")
    schedule = nightly(owner)
    off = owner.patch(f"schedules/{schedule['id']}", enabled=False)
    assert (off["next_at"], off["next_times"]) == (None, [])
    at("2031-01-15T12:00Z")
    owner.patch(f"schedules/{schedule['id']}", enabled=True)
    at("2031-01-15T12:01Z")
    assert owner.all("cards") == []


def test_a_deactivated_owner_gets_no_card(owner, at):
    at("2031-01-10T12:00Z")
    nightly(owner)
    owner.user.is_active = False
    owner.user.save()
    assert lifecycle.owners_due(datetime.fromisoformat("2031-01-12T00:00Z")) == []


def test_a_refused_card_is_shown_and_holds_up_no_other_schedule(owner, at, monkeypatch):
    at("2031-01-10T12:00Z")
    refused, _ = nightly(owner, title="Refused"), nightly(owner)
    create = lifecycle.cards.create_card

    def create_or_refuse(change, board, **values):
        card = create(change, board, **values)
        if card.title == "Refused":
            raise Invalid("No room.")
        return card

    monkeypatch.setattr(lifecycle.cards, "create_card", create_or_refuse)
    at("2031-01-11T03:00Z")
    assert [card["title"] for card in owner.all("cards")] == ["Chore"]
    assert fresh(owner, refused)["note"] == "Skipped once because its card was refused: No room."


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"])
@pytest.mark.parametrize("expression", ["30 0 * * *", "30 1 * * *", "15 2 * * *", "30 23 * * *"])
def test_a_daily_time_comes_once_on_every_day_of_a_year(zone, expression):
    moment, days = datetime.fromisoformat("2031-01-01T00:00Z"), []
    for _ in range(365):
        [due] = cron.times_after(expression, zone, moment, 1)
        days.append(due.date())
        moment = due.astimezone(ZoneInfo("UTC")) + timedelta(seconds=0.4)
    assert {later - earlier for earlier, later in pairwise(days)} == {timedelta(days=1)}


def test_the_clock_changes_neither_lose_a_time_nor_repeat_one():
    def after(expression, moment, count=1):
        times = cron.times_after(expression, "America/New_York", datetime.fromisoformat(moment), count)
        return [time.isoformat(timespec="minutes") for time in times]

    assert after("30 2 * * *", "2031-03-09T05:00Z") == ["2031-03-09T03:00-04:00"]
    # It is 01:10 for the second time, and 01:30 has been.
    assert after("30 1 * * *", "2031-11-02T06:10Z") == ["2031-11-03T01:30-05:00"]
    assert after("0 * * * *", "2031-11-02T04:30Z", 2) == ["2031-11-02T01:00-04:00", "2031-11-02T01:00-05:00"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"cron": "61 * * * *"}, "Bad minute"),
        ({"cron": "0 0 30 2 *"}, "day-of-month"),
        ({"cron": "0 0 3 * * *"}, "five fields"),
        ({"cron": "² * * * *"}, "cron"),
        ({"timezone": "Mars/Olympus"}, "time zone"),
        ({"timezone": "../../etc/passwd"}, "time zone"),
        ({"priority": 10**12}, "priority"),
        ({"labels": [str(number) for number in range(100)]}, "labels"),
        ({"next_at": "2031-01-01T00:00Z"}, "next_at"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(owner, fields, named):
    schedule = nightly(owner, cron=" @Daily ")
    for method, path in [("POST", "schedules"), ("PATCH", f"schedules/{schedule['id']}")]:
        answer = owner.ask(method, path, {"board": "main", "cron": "0 4 * * *", "title": "Other"} | fields)
        assert answer.status_code == 400 and named in answer.json()["detail"]
    assert owner.all("schedules") == [schedule] and schedule["cron"] == "0 0 * * *"


def test_only_its_owner_sees_it_and_it_goes_with_its_board(owner, outsider):
    schedule = nightly(owner)
    path = f"schedules/{schedule['id']}"
    assert outsider.all("schedules") == []
    assert outsider.refusal("DELETE", path) == (404, "not_found")
    assert owner.agent("ada").refusal("GET", path) == (403, "forbidden")
    owner.board("other")
    assert owner.patch(path, board="other")["board"] == "other"
    assert owner.all("schedules", board="main") == []
    owner.delete("boards/other")
    assert owner.all("schedules") == []
