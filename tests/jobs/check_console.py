"""Large actions in real Chromium."""

from playwright.sync_api import expect

from tests.console.chromium import browser, me, page, press  # noqa: F401

ROWS = "key,title\n" + "".join(f"T{n},Task {n}\n" for n in range(600))


def test_a_large_action_is_followed_as_a_job_and_leads_back_to_its_list(page, me):  # noqa: F811
    me.api.post("/api/boards/big/import", files={"file": ROWS.encode()}).raise_for_status()
    page.goto("/admin/boards/card/")
    page.locator("[name=_selected_action]").first.check()
    page.get_by_label("All 600").check()
    press(page, "Hold")
    expect(page.get_by_text("Held 600 cards.")).to_be_visible(timeout=60_000)
    assert page.url.endswith("/admin/boards/card/")

    page.goto("/admin/board/big/")
    page.get_by_role("link", name="Settings").last.click()
    page.get_by_role("link", name="Delete").click()
    press(page, "Yes, delete")
    expect(page.get_by_text("Deleted big.")).to_be_visible(timeout=60_000)
    assert me.api.get("/api/boards").json()["results"] == []
