"""Real Chromium against a running instance."""

import subprocess

from playwright.sync_api import expect

from tests.console.chromium import post, press
from tests.support.instance import clean_environment, wait_until


def test_from_first_login_to_a_finished_card(page, tmp_path):
    press(page, "New board", "link")
    page.get_by_label("Name", exact=True).fill("Shop")
    press(page, "Add board")

    press(page, "New agent", "link")
    page.get_by_label("Name", exact=True).fill("ada")
    press(page, "Add agent")
    press(page, "Any command")
    page.get_by_label("Your command").fill("sh -c 'until [ -e go ]; do sleep 0.1; done; echo All **done**'")
    command = page.locator(".copyable code:visible").inner_text()
    press(page, "Continue", "link")

    env = clean_environment()
    agent = subprocess.Popen(["sh", "-c", f"exec env {command}"], cwd=tmp_path, env=env, stdin=subprocess.DEVNULL)
    try:
        press(page, "New card", "link")
        page.get_by_label("Title").fill("Sweep the floor")
        press(page, "Add card")
        expect(page.locator(".preview")).to_contain_text("Sweep the floor")
        press(page, "Dispatch", "switch")
        expect(page.get_by_role("heading", name="Dispatch is on")).to_be_visible()
        expect(page.locator(".health li:not(.up)")).to_have_count(0)
        expect(page.locator(".agents")).to_contain_text("Sweep the floor")
        expect(page.locator("#chart")).to_contain_text("0 completed")

        page.get_by_role("navigation", name="Main").get_by_role("link", name="Shop").click()
        page.get_by_role("region", name="Running").get_by_role("link").focus()
        page.evaluate("window.isSamePage = true")
        (tmp_path / "go").touch()
        expect(page.get_by_role("region", name="Done")).to_contain_text("Sweep the floor")
        assert page.evaluate("window.isSamePage")
        # The keyboard's place has moved with the card.
        page.keyboard.press("Enter")
        expect(page.locator(".run .verbatim strong")).to_have_text("done")
    finally:
        agent.terminate()
        agent.wait(60)


def test_a_question_is_announced_and_answered(page, me, instance):
    for slug in ("shop", "bank"):
        post(me, "boards", slug=slug)
    page.goto("/admin/appearance/")
    page.get_by_label("Notifications").check()
    page.get_by_label("Sound").check()
    page.wait_for_function("localStorage.notify && Object.keys(localStorage).some(key => key.startsWith('known-'))")
    page.goto("/admin/map/")
    page.locator("#project-shop").click()
    page.locator("#project-bank").click()
    press(page, "Link")
    expect(page.locator(".bus-map line")).to_have_count(1)
    url = post(me, "boards/shop/bus-token")["url"]

    def call(tool, **arguments):
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        answer = instance.client().post(url, json=request, headers={"Accept": "application/json, text/event-stream"})
        return answer.raise_for_status().json()["result"]["structuredContent"]

    # As on Android, where only a service worker may show one.
    page.evaluate("window.Notification = new Proxy(Notification, {construct: () => { throw new TypeError() }}), 0")
    call("ask_agent", project="bank", question="Which <b>port</b>?")
    expect(page.locator(".dot.question")).to_have_count(1)
    shown = """async () => {
        const registration = await navigator.serviceWorker.getRegistration("/static/console/");
        return (await registration?.getNotifications() ?? []).map((one) => [one.body, one.data]);
    }"""
    [[body, address]] = wait_until(lambda: page.evaluate(shown))
    assert body == "shop asks bank a question." and address.startswith("/admin/messages/")

    page.get_by_role("link", name="Messages").click()
    expect(page.get_by_text("Which <b>port</b>?")).to_be_visible()
    page.get_by_label("Your answer").fill("8443")
    page.get_by_label("Your answer").blur()
    call("ask_agent", project="bank", question="And the host?")
    expect(page.get_by_text("And the host?")).to_be_visible()
    # What was typed has outlived the update.
    page.get_by_role("button", name="Answer", exact=True).first.click()
    expect(page.locator(".reply")).to_contain_text("8443")
    assert "8443" in call("check_messages")["answers"][0]["answer"]


def test_a_plan_is_imported_and_steered_at_phone_width(page, me, tmp_path):
    page.set_viewport_size({"width": 375, "height": 700})
    (tmp_path / "plan.md").write_text(f"- [ ] Dig {'deep' * 40}\n- [ ] Plant\n")
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Import", exact=True).click()
    page.get_by_label("File", exact=True).set_input_files(tmp_path / "plan.md")
    page.get_by_label("Board", exact=True).fill("garden")
    press(page, "Dry run")
    expect(page.locator("#dry-run")).to_contain_text("Plant")
    assert me.api.get("/api/cards").json()["results"] == []
    press(page, "Import these cards")
    expect(page.locator(".ticket")).to_have_count(2)

    card = me.api.get("/api/cards", params={"search": "Dig"}).json()["results"][0]["id"]
    for path in ("", "board/garden/", f"card/{card}/", "audit/entry/", "boards/card/"):
        page.goto(f"/admin/{path}")
        expect(page.get_by_role("main")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
    page.locator("thead input").check()
    press(page, "Hold")
    expect(page.get_by_text("Held 2 cards.")).to_be_visible()


def test_the_keyboard_finds_a_page_whose_theme_and_accent_stay(page):
    page.keyboard.press("Control+k")
    expect(page.locator("#search-input-command")).to_be_focused()
    page.keyboard.type("appear")
    expect(page.locator(".found .active")).to_contain_text("Appearance")
    page.keyboard.press("Enter")
    press(page, "Dark")
    page.get_by_label("Teal").check()
    page.reload()
    expect(page.locator("html")).to_have_class("dark")
    expect(page.locator("html")).to_have_css("--hue", "200")
