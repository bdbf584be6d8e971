import re
import subprocess

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from console import plan
from console.templatetags.console import as_json

PLAN = "- [ ] Pour the floor\n- [ ] Raise the walls\n"


def test_the_overview_previews_what_the_switch_then_does(person, owner):
    owner.configure(enabled=False)
    owner.agent("ada"), owner.card("low"), owner.card("high", priority=3)
    assert re.search(r"would offer 1 card now: high high \S+ a ada", person.open("").text)
    person.press("switch/", enabled="on")
    assert owner.dispatch() == {"high": "ada"}


def test_the_chart_counts_this_hours_runs(person, owner):
    ada = owner.agent("ada")
    for title, verb in (("a", "complete"), ("b", "complete"), ("c", "fail")):
        ada.call(verb, ada.claim(owner.card(title)))
    assert "2 completed 1 failed 0 rejected" in person.open("chart/").text


def test_the_kanban_gives_each_waiting_card_its_reason(person, owner):
    ada = owner.agent("ada")
    ada.claim(owner.card("a"))
    owner.card("b", "blocked-on:a"), owner.card("c", claimable=False), owner.card("d")
    page = person.open("board/main/")
    assert len(page.having("reason")) == 3
    for words in ("Waiting 3", "Running 1", "waits for a (running)", "no 'claimable' label", "ada is busy"):
        assert words in page.text


def drawn(owner, gate=None):
    picture = plan.picture(owner.user.boards.get(), gate)
    return {step.title: [[card.key for card in row] for row in step.rows] for step in picture.steps}


def test_the_plan_shows_waves_and_puts_blockers_above(person, owner):
    owner.patch("boards/main", order="waves")
    a, b = owner.card("a", wave=1, status="done"), owner.card("b", "blocked-on:a", wave=2)
    owner.card("c", "blocked-on:b", "blocked-on:a", wave=2), owner.card("unlinked", wave=2)
    assert drawn(owner) == {"Wave 1": [["a"]], "Wave 2": [["b", "unlinked"], ["c"]]}
    page = person.open("board/main/plan/")
    assert "Wave 1 1 / 1" in page.text and "Wave 2 0 / 3" in page.text
    assert {*page.having("node")[-1]["data-after"].split()} == {a["id"], b["id"]}


def test_the_plan_shows_an_order_that_has_no_stated_links(owner):
    owner.patch("boards/main", order="sequential")
    owner.card("late", position=2), owner.card("early", position=1)
    assert list(drawn(owner).values()) == [[["early"]], [["late"]]]


def test_a_large_plan_shows_its_next_part(owner, monkeypatch):
    monkeypatch.setattr(plan, "MOST_CARDS", 2)
    for n in range(7):
        owner.card(f"k{n}", f"blocked-on:k{n - 1}", status="done" if n < 3 else "todo")
    assert drawn(owner) == {"Step 1": [["k3"]], "Step 2": [["k4"]]}
    assert plan.picture(owner.user.boards.get(), None).is_partial


def test_a_board_gets_its_short_name_from_its_name(person, owner):
    assert "Added My App" in person.submit("boards/board/add/", name="My App").text
    assert "already a board 'my-app'" in person.submit("boards/board/add/", name="my app").text
    assert "Use letters, digits" in person.submit("boards/board/add/", name="x", slug="a/b").text
    assert [board["slug"] for board in owner.all("boards")] == ["main", "my-app"]


def test_a_board_is_edited_and_deleted(person, owner):
    owner.card("a")
    at = f"boards/board/{owner.user.boards.get().pk}/"
    person.submit(at + "change/", order="sequential", review="on")
    assert [owner.get("boards/main")[name] for name in ("order", "review")] == ["sequential", True]
    assert "Its cards (1)" in person.open(at + "delete/").text
    person.press(at + "delete/")
    assert owner.all("boards") == owner.all("cards") == []


def test_routing_rules_are_added_moved_and_removed(person, owner):
    owner.agent("ada"), owner.agent("bob"), owner.card("a", "ui")
    first, second = {"label": "ui", "agents": ["ada"]}, {"title": "a", "agents": ["bob"]}
    person.press("board/main/routing/add/", by="label", text="ui", agents="ada")
    person.press("board/main/routing/add/", by="title", text="a", agents="bob")
    person.press("board/main/routing/up/", rule=as_json(second))
    assert owner.get("boards/main")["routing"] == [second, first]
    assert owner.dispatch() == {"a": "bob"}
    rule = next(attrs["value"] for _, attrs in person.open("board/main/routing/").tags if attrs.get("name") == "rule")
    person.press("board/main/routing/remove/", rule=rule)
    assert "no longer there" in person.press("board/main/routing/remove/", rule=rule).text
    assert owner.get("boards/main")["routing"] == [first]


def test_removing_a_repeated_rule_removes_the_copy_that_was_chosen(person, owner):
    owner.agent("ada"), owner.agent("bob", boards=())
    ui, api = {"label": "ui", "agents": ["ada"]}, {"label": "api", "agents": ["ada"]}
    owner.patch("boards/main", routing=[ui, api, ui])
    last = [attrs for _, attrs in person.open("board/main/routing/").tags if attrs.get("name") == "rule"][-1]
    person.press(last["formaction"].removeprefix("/admin/"), rule=last["value"])
    assert owner.get("boards/main")["routing"] == [ui, api]
    assert "bob has no grant on main" in person.press("board/main/routing/add/", text="x", agents="bob").text


def test_making_an_address_does_not_rotate_one_made_meanwhile(person, owner):
    owner.post("boards/main/bus-token")
    assert "made meanwhile" in person.press("board/main/bus-token/", first="").text
    assert owner.all("audit", action="project.token_rotated") == []


def test_a_tracked_entry_is_not_called_installed_and_a_rotation_gives_its_variable(person, owner, tmp_path):
    (tmp_path / ".mcp.json").write_text("{}")
    subprocess.run("git init -q && git add .mcp.json", shell=True, cwd=tmp_path, check=True)
    owner.command("link", str(tmp_path), "--board", "main")
    assert "export DISPATCHER_BUS_TOKEN_MAIN=" in person.press("board/main/bus-token/").text
    assert ".mcp.json needs its variable" in person.open("board/main/repos/").text


def test_cards_are_counted_as_what_they_are(person, owner):
    for status in ("done", "cancelled", "in_progress", "blocked"):
        owner.card(status, status=status)
    text = person.open("board/main/").text
    for words in ("1 of 3 done", "Running 0", "Held 2", "Done 1", "Cancelled 1", "In progress, with no agent"):
        assert words in text


def test_rejected_work_is_not_counted_as_completed(person, owner):
    owner.patch("boards/main", review=True)
    ada, card = owner.agent("ada"), owner.card("a")
    ada.call("complete", ada.claim(card))
    owner.steer("reject", card, comment="No")
    assert "0 completed 0 failed 1 rejected" in person.open("chart/").text


def test_taking_a_grant_away_ends_the_agents_claim(person, owner):
    card = owner.card("a")
    owner.agent("ada").claim(card)
    person.press("board/main/grant/", agent="ada", scope="")
    assert owner.all("grants") == [] and owner.fresh(card)["status"] == "todo"


def test_a_linked_repo_shows_its_state(person, owner, tmp_path):
    owner.command("link", str(tmp_path), "--board", "main")
    assert ".mcp.json installed" in person.open("board/main/repos/").text
    (tmp_path / ".mcp.json").write_text("{")
    assert ".mcp.json conflict" in person.open("board/main/repos/").text


def previewed(page):
    return next(attrs["value"] for _, attrs in page.tags if attrs.get("name") == "previewed")


def test_an_upload_is_stored_only_after_its_own_dry_run(person, owner):
    def send(text, **more):
        return person.press("import/", file=SimpleUploadedFile("plan.md", text.encode()), board="house", **more)

    dry_run = send(PLAN)
    assert "New 2" in dry_run.text and "Raise the walls" in dry_run.text
    assert "New 3" in send(PLAN + "- [ ] Unseen\n", previewed=previewed(dry_run)).text
    assert owner.all("cards") == []
    assert send(PLAN, previewed=previewed(dry_run)).response["HX-Redirect"] == "/admin/board/house/"
    assert len(owner.all("cards", board="house")) == 2
    assert "Raise the walls" in person.open("board/house/export.csv").html


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"board": "x"}, "Choose a file or paste a plan"),
        ({"text": PLAN}, "Board: This field is required"),
        ({"text": PLAN, "board": "a b"}, "Use letters, digits"),
        ({"text": "{", "board": "x"}, "JSON"),
    ],
)
def test_a_bad_import_says_why(person, values, words):
    assert words in person.press("import/", **values).text


def test_a_reason_names_a_card_without_a_key_by_its_title(person, owner):
    owner.patch("boards/main", order="sequential")
    first = owner.card("Pour the floor", key="")
    waiting = owner.card("b", f"blocked-on:{first['id']}")
    why = person.open(f"card/{waiting['id']}/").text.partition("Why it waits")[2].partition("No description")[0]
    assert why.count("Pour the floor") == 2 and "tsk-" not in why
