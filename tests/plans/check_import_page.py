"""The import page in real Chromium."""

from playwright.sync_api import expect

from boards.importers.uploads import LARGE_BYTES
from tests.console.chromium import browser, me, page, post, press  # noqa: F401


def choose(page, path, text):  # noqa: F811
    path.write_text(text)
    page.get_by_label("File", exact=True).set_input_files(path)


def test_choosing_a_file_keeps_the_board_and_the_dry_run_asks_what_a_word_means(page, me, tmp_path):  # noqa: F811
    post(me, "boards", slug="shop")
    page.goto("/admin/import/?board=shop")
    choose(page, tmp_path / "tasks.csv", "key,title,status\nA,One,Live\nB,Two,Soon\n")
    expect(page.get_by_label("Board", exact=True)).to_have_value("shop")
    press(page, "Dry run")
    for word, meaning in (("Live", "done"), ("Soon", "todo")):
        expect(page.locator("#dry-run")).to_contain_text(f"The status '{word}' is not understood. Say what")
        page.get_by_label(f"The status “{word}”").select_option(label=meaning)
        press(page, "Dry run")
    expect(page.get_by_role("heading", name="Not understood")).to_be_hidden()
    press(page, "Import these cards")
    page.wait_for_url("**/admin/board/shop/")
    cards = me.api.get("/api/cards").json()["results"]
    assert [(card["board"], card["status"], card["hold"]) for card in cards] == [
        ("shop", "done", None),
        ("shop", "todo", None),
    ]


def test_a_large_file_is_followed_as_a_job_and_a_new_board_is_announced(page, me, tmp_path):  # noqa: F811
    page.goto("/admin/import/")
    choose(page, tmp_path / "tasks.md", "- [ ] Plant\n\n# Notes\n" + "Some words.\n" * (LARGE_BYTES // 10))
    expect(page.get_by_label("Board", exact=True)).to_have_value("")
    page.get_by_label("Board", exact=True).fill("garden")
    press(page, "Dry run")
    expect(page.locator("#dry-run")).to_contain_text("There is no board garden yet")
    press(page, "Import these cards")
    page.wait_for_url("**/admin/board/garden/")
    assert len(me.api.get("/api/cards").json()["results"]) == 1
