"""What only a browser shows: typed text, focus and scrolling, the palette, logins in two tabs, and small screens."""

import os
import signal
from itertools import combinations

import psycopg
import pytest
from playwright.sync_api import expect

from tests.console.chromium import PATIENCE_MS, log_in, post, press


@pytest.fixture
def ada(me, instance):
    post(me, "boards", slug="shop", review=True)
    client = instance.client(post(me, "agents", name="ada-with-a-long-name")["token"])
    post(me, "grants", agent="ada-with-a-long-name", board="shop")
    return client


def end_a_card(me, ada, key, verb, **body):
    card = post(me, "cards", board="shop", key=key, title=key, labels=["claimable"])["id"]
    run = ada.post(f"/api/cards/{card}/claim", json={}).raise_for_status().json()["run"]
    ada.post(f"/api/cards/{card}/{verb}", json={"run": run, **body}).raise_for_status()
    return card


def stop_polling(page):
    """The page then stays as it is, as it does between two polls."""
    page.route("**/*", lambda to: to.fulfill(status=204) if "hx-request" in to.request.headers else to.fallback())


def test_drafts_focus_and_scrolling_outlive_redraws_refusals_and_other_answers(page, me, ada, instance):
    end_a_card(me, ada, "one", "ask", question="line\n" * 200)
    second = end_a_card(me, ada, "two", "ask", question="Which?")
    page.goto("/admin/board/shop/report/")
    boxes, long_text = page.get_by_label("Your answer"), page.locator(".asked .verbatim").first
    boxes.nth(1).fill("A second draft")
    boxes.first.fill("The first")
    page.keyboard.press("Tab")
    long_text.evaluate("text => text.scrollTop = 300")
    end_a_card(me, ada, "three", "ask", question="And this?")
    expect(boxes).to_have_count(3)
    assert long_text.evaluate("text => text.scrollTop") == 300
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("Answered")
    expect(boxes.first).to_have_value("A second draft")

    with psycopg.connect(instance.database_url) as importing:
        # The lock that a long job holds.
        importing.execute("SELECT pg_advisory_xact_lock(2, id) FROM auth_user WHERE username = %s", [me.username])
        boxes.first.press("Control+Enter")
        expect(page.locator(".toast.error")).to_contain_text("try again shortly")
    expect(boxes.first).to_have_value("A second draft")

    boxes.first.focus()
    post(me, f"cards/{second}/answer", answer="From elsewhere")
    with page.expect_response(lambda poll: poll.url.endswith("/report/") and poll.status == 200):
        pass
    page.keyboard.press("Control+Enter")
    expect(page.locator(".toast.error")).to_contain_text("A second draft")


def test_a_refused_rejection_and_an_expired_login_keep_the_text(page, me, ada):
    card = end_a_card(me, ada, "one", "complete", result="Done")
    page.goto(f"/admin/card/{card}/")
    page.keyboard.press("r")
    page.get_by_label("What should change").fill("x" * 10_001)
    press(page, "Send back")
    expect(page.locator("#reject [role=alert]")).to_contain_text("at most 10000")
    expect(page.get_by_label("What should change")).to_have_value("x" * 10_001)

    page.get_by_label("What should change").fill("Shorter")
    stop_polling(page)
    page.context.clear_cookies(name="sessionid")
    press(page, "Send back")
    log_in(page, me)
    press(page, "Reject")
    expect(page.get_by_label("What should change")).to_have_value("Shorter")


def test_the_palette_takes_pasted_text_waits_for_its_results_and_keeps_the_focus(page, me, ada):
    for key in ("SHOP-42", "SHOP-4299", "OTHER-1"):
        post(me, "cards", board="shop", key=key, title="A card")
    page.keyboard.press("Control+k")
    page.keyboard.insert_text("nothing like it")
    expect(page.locator(".found")).to_have_text("Nothing matches.")
    for key in ("Enter", "Tab", "Shift+Tab", "ArrowUp"):
        page.keyboard.press(key)
        expect(page.get_by_role("combobox")).to_be_focused()
    page.get_by_role("combobox").fill("other")
    expect(page.locator(".found .active")).to_contain_text("OTHER-1")
    page.get_by_role("combobox").fill("SHOP-42")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("SHOP-42")


def test_a_cap_is_not_lifted_by_words_nor_a_start_by_half_a_date(page, me, ada):
    page.goto("/admin/dispatch_queue/config/")
    page.get_by_label("Cost per agent per day").press_sequentially("5 per day")
    press(page, "Save")
    expect(page.locator(".field.wrong")).to_contain_text("Enter a number")
    card = post(me, "cards", board="shop", title="Later", not_before="2099-01-01T10:00:00Z")["id"]
    page.goto(f"/admin/boards/card/{card}/change/")
    page.get_by_text("Its place in a plan").click()
    page.get_by_label("Not before").press("Backspace")
    press(page, "Save")
    expect(page.get_by_label("Not before")).to_be_focused()


def test_names_labels_and_toasts_cover_nothing(page, me, ada):
    card = end_a_card(me, ada, "one", "complete")
    page.goto("/admin/")
    assert page.locator(".agents .named > span").last.evaluate("name => name.scrollWidth <= name.clientWidth")
    for n in range(11):
        post(me, "boards", slug=f"a-project-with-a-long-name-{n}")
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto("/admin/map/")
    labels = [label.bounding_box() for label in page.locator(".project span").all()]
    assert len(labels) == 12 and not any(overlap(*pair) for pair in combinations(labels, 2))
    page.goto("/admin/boards/card/")
    page.locator(f"[value={card}]").check()
    press(page, "Resume")
    page.locator(f"[value={card}]").check()
    assert not overlap(page.locator(".toast").bounding_box(), page.locator(".bulk").bounding_box())


def overlap(a, b):
    return all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in (("x", "width"), ("y", "height")))


def test_a_second_login_tab_and_parts_that_are_down(browser, own_instance):
    with browser.new_context(base_url=own_instance.url) as context:
        context.set_default_timeout(PATIENCE_MS)
        tabs = [context.new_page(), context.new_page()]
        for tab in tabs:
            tab.goto("/admin/")
        for tab in tabs:
            log_in(tab, own_instance.admin)
            expect(tab.locator(".health .up").first).to_be_visible()
        # `up` would start them again at once.
        own_instance.process.send_signal(signal.SIGSTOP)
        try:
            os.kill(own_instance.pids["jobs"], signal.SIGKILL)
            expect(tabs[0].locator(".health li:not(.up)")).to_have_text(["Jobs is down"])
            os.kill(own_instance.pids["postgres"], signal.SIGINT)
            expect(tabs[0].locator("#offline")).to_contain_text("The database is down")
            expect(tabs[0].locator(".health")).to_have_css("filter", "grayscale(1)")
            assert tabs[1].reload().status == 503
            expect(tabs[1].locator("h1")).to_have_text("The database is down")
        finally:
            own_instance.process.send_signal(signal.SIGCONT)
        expect(tabs[1].locator("h1")).to_have_text("Overview")
        expect(tabs[0].locator("#offline")).to_be_hidden()


def test_a_whole_form_outlives_an_expired_login_but_not_a_cancel(page, me):
    post(me, "boards", slug="main")
    card = post(me, "cards", board="main", title="Old", labels=["claimable"])["id"]
    for sends_it in (True, False):
        page.goto(f"/admin/boards/card/{card}/change/")
        page.get_by_label("Description").fill(f"Typed {sends_it}")
        page.get_by_label("Claimable").set_checked(not sends_it)
        me.api.patch(f"/api/cards/{card}", json={"title": f"Renamed {sends_it}"})
        if sends_it:
            stop_polling(page)
        page.context.clear_cookies(name="sessionid")
        # Otherwise the sidebar's poll finds that the login has gone.
        if sends_it:
            press(page, "Save")
        expect(page.get_by_role("heading", name="Log in to Dispatcher")).to_be_visible()
        page.unroute_all()
        log_in(page, me)
        expect(page.get_by_label("Description")).to_have_value(f"Typed {sends_it}")
        press(page, "Save")
        expect(page.locator("#description")).to_have_text(f"Typed {sends_it}")
        saved = me.api.get(f"/api/cards/{card}").json()
        assert (saved["title"], "claimable" in saved["labels"]) == (f"Renamed {sends_it}", not sends_it)
    press_edit = page.get_by_role("link", name="Edit").click
    press_edit()
    page.get_by_label("Description").fill("Dropped")
    press(page, "Cancel", "link")
    press_edit()
    expect(page.get_by_label("Description")).to_have_value("Typed False")
