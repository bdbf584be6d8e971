"""A real harness works through a night in a real repository, and a person reviews it through the pages alone."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.console.chromium import post, press
from tests.support.instance import DISPATCHER, clean_environment

AGENT = r"""
import pathlib, sys, time
prompt, signal = sys.stdin.read(), pathlib.Path(sys.argv[1])
if "Keep the rate at 0.2" in prompt and "tax.py:1" in prompt:
    print("Putting the rate back", flush=True)
    while not signal.exists():
        time.sleep(0.1)
    pathlib.Path("tax.py").write_text("RATE = 0.20\n")
    print("The rate is <b>back</b>")
elif "Change the tax" in prompt:
    pathlib.Path("tax.py").write_text("RATE = 0.19\n")
    print("Changed the rate")
elif "Use SQLite" in prompt:
    pathlib.Path("store.py").write_text("import sqlite3\n")
    print("Stored")
else:
    print("Which database goes in src/__init__.py?\nDISPATCHER: question")
"""


def git(repo, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, cwd=repo, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repo(me, instance, tmp_path):
    """With a harness at work in it, on two cards of a board that has review."""
    (repo := tmp_path / "shop").mkdir()
    (repo / "tax.py").write_text("RATE = 0.2\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(repo, *arguments)
    post(me, "boards", slug="shop", review=True)
    token = post(me, "agents", name="ada")["token"]
    post(me, "grants", agent="ada", board="shop")
    for key, title in (("S-1", "Change the tax"), ("S-2", "Store the orders")):
        post(me, "cards", board="shop", key=key, title=title, labels=["claimable"])
    me.api.patch("/api/dispatcher/config", json={"enabled": True}).raise_for_status()
    env = clean_environment() | {"DISPATCHER_URL": instance.url, "DISPATCHER_TOKEN": token}
    env |= {"HOME": str(tmp_path), "DISPATCHER_HOME": str(tmp_path / "home")}
    work = ["work", "--check", "echo All is well", "--", sys.executable, "-c", AGENT, tmp_path / "go"]
    with subprocess.Popen([*DISPATCHER, *work], cwd=repo, env=env, stdin=subprocess.DEVNULL) as harness:
        yield repo
        harness.terminate()


def test_a_night_is_reviewed_through_the_pages(repo, page, tmp_path):
    press(page, "Report of shop", "link")
    expect(page.locator("#questions")).to_contain_text("Which database goes in src/__init__.py?")
    page.get_by_label("Your answer").fill("Use SQLite")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#in-review .report-row")).to_have_count(2)

    page.keyboard.press("r")
    expect(page.locator("h1")).to_have_text("S-1")
    expect(page.locator(".line.removed")).to_have_text("RATE = 0.2")
    expect(page.locator(".line.added .syntax-constant")).to_have_text("0.19")
    page.get_by_text("check passed").click()
    expect(page.locator(".terminal:visible")).to_have_text("All is well")
    for key in ("n", "n", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("Keep the rate at 0.2")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#reject")).to_contain_text("> RATE = 0.19")
    page.keyboard.press("Control+Enter")

    expect(page.locator("h1")).to_have_text("S-2")
    expect(page.locator(".line.added")).to_have_text("import sqlite3")
    page.keyboard.press("a")
    expect(page.locator("#landed")).to_contain_text("Store the orders")

    page.get_by_role("navigation", name="This board").get_by_role("link", name="Board").click()
    page.get_by_role("region", name="Running").get_by_role("link").click()
    expect(page.get_by_role("log")).to_contain_text("Putting the rate back")
    (tmp_path / "go").touch()
    expect(page.get_by_role("log")).to_contain_text("The rate is <b>back</b>")
    # The new result and its diff arrive without a reload.
    page.locator(".commentable .diff").scroll_into_view_if_needed()
    expect(page.locator(".commentable .line.added")).to_have_text("RATE = 0.20")
    press(page, "Approve")

    expect(page.locator("#landed .report-row")).to_have_count(2)
    git(repo, *page.locator("#branch .copyable code").inner_text().split()[1:])
    assert [(repo / name).read_text() for name in ("tax.py", "store.py")] == ["RATE = 0.20\n", "import sqlite3\n"]
