import re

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
    assert "2 completed 1 failed" in person.open("chart/").text


def test_the_kanban_gives_each_waiting_card_its_reason(person, owner):
    ada = owner.agent("ada")
    ada.claim(owner.card("a"))
    owner.card("b", "blocked-on:a"), owner.card("c", claimable=False), owner.card("d")
    page = person.open("board/main/")
    assert len(page.having("reason")) == 3
    for words in ("Waiting 3", "Running 1", "waits for a (running)", "no 'claimable' label", "ada is busy"):
        assert words in page.text


def test_the_plan_shows_waves_and_puts_blockers_to_the_left(person, owner):
    owner.patch("boards/main", order="waves")
    owner.card("a", wave=1, status="done"), owner.card("b", "blocked-on:a", wave=2)
    owner.card("c", "blocked-on:b", "blocked-on:a", wave=2)
    assert "Wave 1 1 / 1 Wave 2 0 / 2" in person.open("board/main/plan/").text
    picture = plan.picture(owner.user.boards.get())
    assert [node["card"].key for node in sorted(picture.nodes, key=lambda node: node["x"])] == ["a", "b", "c"]
    # The line from a to c takes two steps, to pass beside b.
    assert sorted(edge["met"] for edge in picture.edges) == [False, True, True, True]


def test_a_large_plan_shows_its_next_part(owner, monkeypatch):
    monkeypatch.setattr(plan, "MOST_WAITING", 2)
    for n in range(7):
        owner.card(f"k{n}", f"blocked-on:k{n - 1}", status="done" if n < 3 else "todo")
    picture = plan.picture(owner.user.boards.get())
    assert picture.is_partial and {node["card"].key for node in picture.nodes} == {"k2", "k3", "k4"}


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
