import pytest
from django.test import Client

from agents import owners
from console import throttle
from console.models import LoginAttempt
from core import limits
from core.change import change


@pytest.fixture
def log_in(owner, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    owner.user.set_password("right")
    owner.user.save()

    def attempt(password, name="owner", address="127.0.0.1"):
        client = Client(headers={"Host": "localhost"}, REMOTE_ADDR=address)
        return client.post("/admin/login/", {"username": name, "password": password})

    return attempt


def test_after_ten_failures_even_the_right_password_waits_for_the_window(log_in, clock):
    assert {log_in("wrong", name).status_code for name in ["owner", " Owner"] * 5} == {200}
    refused = log_in("right")
    assert refused.status_code == 429 and b"Try again in 15 minutes" in refused.content
    clock.skip(int(refused["Retry-After"]))
    assert log_in("right").url == "/admin/"


def test_failures_at_one_address_do_not_lock_the_owner_out_at_another(log_in):
    for _ in range(limits.LOGIN_FAILURES + 2):
        log_in("wrong", address="127.0.0.2")
    assert log_in("right").status_code == 302


def test_a_success_clears_the_count(log_in):
    for _ in range(2):
        for _ in range(limits.LOGIN_FAILURES - 1):
            log_in("wrong")
        assert log_in("right").status_code == 302


def test_one_address_and_one_name_each_have_a_limit(log_in, monkeypatch):
    monkeypatch.setattr(limits, "LOGIN_FAILURES_PER_ADDRESS", 3)
    monkeypatch.setattr(limits, "LOGIN_FAILURES_PER_NAME", 3)
    assert [log_in("x", f"name{n}").status_code for n in range(4)] == [200, 200, 200, 429]
    assert [log_in("x", address=f"127.0.1.{n}").status_code for n in range(4)] == [200, 200, 200, 429]


def test_attempts_keep_no_name_and_are_trimmed(log_in, clock):
    log_in("x", "a password typed in the wrong field")
    assert "wrong field" not in str(LoginAttempt.objects.values())
    clock.skip(limits.LOGIN_WINDOW_SECONDS + 1)
    throttle.trim(clock.now())
    assert not LoginAttempt.objects.exists()


def test_a_new_password_lifts_a_lockout(log_in, owner):
    for _ in range(limits.LOGIN_FAILURES):
        log_in("wrong")
    with change(owner.id, "user:root") as now:
        password = owners.reset_password(now, owner.user)
    assert log_in(password).status_code == 302


def test_a_stale_form_gets_a_page_of_ours_and_a_stale_login_leads_on(owner):
    client = Client(enforce_csrf_checks=True, headers={"Host": "localhost"})
    client.force_login(owner.user)
    assert client.post("/admin/login/", follow=True).redirect_chain[-1] == ("/admin/", 302)
    assert b"This form is out of date" in client.post("/admin/switch/").content


def test_logging_in_after_an_expired_post_leads_to_the_page_of_its_form(db):
    sent = Client(headers={"Host": "localhost", "Referer": "http://localhost/admin/map/"}).post("/admin/map/link/")
    assert sent.url == "/admin/login/?next=http%3A//localhost/admin/map/"
