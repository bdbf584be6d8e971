import re

import pytest
from django.contrib.auth import authenticate
from django.contrib.sessions.models import Session

from audit.models import Entry
from tests.support.cast import Api, Worker


def token_on(page):
    return re.search(r"ds[ao]_[\w-]+", page.text)[0]


def test_a_new_agents_token_is_shown_once_and_kept_nowhere(person, owner):
    page = person.submit("agents/agent/add/", name="ada")
    token = token_on(page)
    assert "no-store" in page.response["Cache-Control"]
    Worker(token).claim(owner.card("a"))
    kept = [person.open("agent/ada/").html, person.client.cookies, [one.get_decoded() for one in Session.objects.all()]]
    assert token not in str([kept, list(Entry.objects.values())])
    assert "already an agent" in person.submit("agents/agent/add/", name="ada").text


def test_rotating_a_token_ends_the_old_one(person, owner):
    ada = owner.agent("ada")
    assert Worker(token_on(person.press("agent/ada/token/"))).offers() == []
    assert ada.ask("GET", "me/inbox").status_code == 401
    assert Api(token_on(person.press("token/"))).all("boards")
    assert owner.ask("GET", "boards").status_code == 401


def test_pause_resume_and_cancel_tasks(person, owner):
    card, _ = owner.card("a"), owner.agent("ada")
    person.press("agent/ada/pause/", minutes=15, reason="Lunch")
    assert owner.dispatch() == {} and "Lunch" in person.open("agent/ada/").text
    person.in_bulk("agents/agent/", "resume", owner.user.agents.get().pk)
    assert owner.dispatch() == {"a": "ada"}
    person.press("agent/ada/cancel-tasks/")
    assert owner.fresh(card)["hold"] == "drained"


def test_an_agent_is_edited_and_deleted(person, owner):
    owner.agent("ada")
    at = f"agents/agent/{owner.user.agents.get().pk}/"
    person.submit(at + "change/", max_concurrent=3)
    assert owner.get("agents/ada")["max_concurrent"] == 3
    refused = person.submit(at + "change/", webhook_url="not a url")
    assert refused.having("bad") and not owner.get("agents/ada")["webhook_url"]
    person.press(at + "delete/")
    assert owner.all("agents") == []


def test_grants_and_scores_have_their_own_screens(person, owner):
    owner.agent("ada", boards=())
    person.submit("boards/grant/add/", agent=owner.user.agents.get().pk, board=owner.user.boards.get().pk)
    person.submit(f"boards/grant/{owner.all('grants')[0]['id']}/change/", scope="project_tasks_manage")
    assert [grant["scope"] for grant in owner.all("grants")] == ["project_tasks_manage"]
    person.submit("agents/score/add/", model="Big", role="role:UI", score=2)
    person.submit(f"agents/score/{owner.user.scores.get().pk}/change/", score=5)
    assert list(owner.user.scores.values_list("model", "role", "score")) == [("big", "ui", 5)]


def test_settings_save_what_was_changed_and_leave_the_rest(person, owner):
    form = person.open("dispatch_queue/config/")
    owner.configure(enabled=False)
    person.submit(form, max_attempts=7, boards=["main"])
    config = owner.get("dispatcher/config")
    assert [config[name] for name in ("enabled", "max_attempts", "boards", "agents")] == [False, 7, ["main"], None]
    assert "greater than or equal to 1" in person.submit("dispatch_queue/config/", poll_seconds=0).text
    person.press(f"dispatch_queue/config/{owner.id}/delete/")
    assert owner.get("dispatcher/config")["max_attempts"] == 3


def test_an_admin_changes_another_owners_settings_in_that_owners_log(admin, outsider):
    admin.submit(f"dispatch_queue/config/{outsider.id}/change/", enabled="on")
    assert outsider.get("dispatcher/config")["enabled"] and not admin.owner.get("dispatcher/config")["enabled"]
    assert [entry["actor"] for entry in outsider.all("audit", action="config.changed")] == ["user:root"]


def test_an_admin_adds_an_owner_resets_the_password_and_shuts_them_out(admin):
    def password_on(page):
        return re.search(r"Password (\S+) content_copy", page.text)[1]

    page = admin.submit("auth/user/add/", username="eve")
    eve, calls = authenticate(username="eve", password=password_on(page)), Api(token_on(page))
    assert not eve.is_superuser and calls.all("boards") == []
    again = admin.submit(f"auth/user/{eve.pk}/change/", new_password="on")
    assert authenticate(username="eve", password=password_on(again)) == eve
    admin.submit(f"auth/user/{eve.pk}/change/", is_active=False)
    assert calls.ask("GET", "boards").status_code == 401
    assert "your own access" in admin.submit(f"auth/user/{admin.owner.id}/change/", is_superuser=False).text


def test_owners_and_webhook_hosts_are_for_admins_only(person, admin):
    for path in ("auth/user/", "auth/user/add/", "webhooks/allowedhost/", "webhooks/allowedhost/add/"):
        assert person.open(path).status == person.press(path, username="x", host="127.0.0.1:9").status == 403
    assert "Flower" in admin.open("").text and "Flower" not in person.open("").text
    assert "Added 127.0.0.1:9" in admin.submit("webhooks/allowedhost/add/", host="127.0.0.1:9").text


def test_the_notification_secret_is_shown_to_its_owner_alone(person, owner, admin):
    admin.submit("webhooks/allowedhost/add/", host="127.0.0.1:9")
    assert "whsec_" in person.submit("dispatch_queue/config/", notify_url="http://127.0.0.1:9/hook").text
    assert "whsec_" not in admin.open(f"dispatch_queue/config/{owner.id}/change/").html


@pytest.mark.parametrize(
    ("field", "typed", "stored"),
    [
        ("max_cost_per_day", "5 per day", 7),
        ("max_cost_per_day", "10-20", 7),
        ("max_cost_per_day", "1,500", 7),
        ("max_cost_per_day", "2,5", 2.5),
        ("max_runs_per_day", "2,5", 7),
        ("max_runs_per_day", "1,500", 1500),
    ],
)
def test_a_number_is_read_as_meant_or_refused(person, owner, field, typed, stored):
    owner.agent("ada", **{field: 7})
    form = person.open(f"agents/agent/{owner.user.agents.get().pk}/change/")
    assert not any(attrs.get("type") == "number" for _, attrs in form.tags)
    assert ("Saved." in person.submit(form, **{field: typed}).text) == (stored != 7)
    assert owner.get("agents/ada")[field] == stored


def test_a_spent_budget_shows_its_limit_its_place_and_its_end(person, owner):
    owner.configure(max_cost_per_agent_per_day=2)
    ada = owner.agent("ada")
    ada.call("complete", ada.claim(owner.card("a")), cost=2.5)
    assert re.search(r"2.50 of 2, set in the settings Both reset \S+ 00:00", person.open("agent/ada/").text)
    assert "gets no offer yet" in person.press("agent/ada/resume/").text


def test_an_admin_who_resets_their_own_password_stays_logged_in(admin):
    admin.submit(f"auth/user/{admin.owner.id}/change/", new_password="on")
    assert "HX-Refresh" not in admin.open("news/", **{"HX-Request": "true"}).response


def test_a_schedule_is_made_with_its_next_three_times_and_then_edited_and_deleted(person, owner):
    refused = person.submit("schedules/schedule/add/", title="Audit", cron="61 * * * *")
    assert refused.having("wrong") and refused.fields["title"] == ["Audit"]
    assert person.open("schedule-times/?cron=30 3 * * *&timezone=Asia/Tokyo").text.count("03:30 JST") == 3
    page = person.submit(refused, cron="30 3 * * *", timezone="Asia/Tokyo", labels="chore", priority="high")
    assert page.text.count("03:30 JST") == 3
    at = f"schedules/schedule/{owner.user.schedules.get().pk}/"
    assert "JST" not in person.submit(at + "change/", enabled=False).text
    assert list(owner.user.schedules.values_list("labels", "priority", "enabled")) == [(["chore"], 3, False)]
    person.press(at + "delete/")
    assert not owner.user.schedules.exists()
