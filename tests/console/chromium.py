"""Real Chromium against a running instance."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    """For this module only: while Playwright runs, its event loop keeps Django's ORM off this thread."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def me(instance):
    return instance.new_owner()


@pytest.fixture
def page(browser, instance, me):
    """Logged in. A console error, or a request to another host, fails the test."""
    faults = []
    with browser.new_context(base_url=instance.url, permissions=["notifications"], color_scheme="light") as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda sent: sent.url.startswith(f"{instance.url}/") or faults.append(sent.url))
        page.goto("/")
        log_in(page, me)
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        page.wait_for_load_state()
        yield page
    assert faults == []


def log_in(page, owner):
    page.get_by_label("Name").fill(owner.username)
    page.get_by_label("Password").fill(owner.password)
    page.keyboard.press("Enter")


def press(page, name, role="button"):
    page.get_by_role("main").get_by_role(role, name=name, exact=True).click()


def post(me, path, **body):
    return me.api.post(f"/api/{path}", json=body).raise_for_status().json()
