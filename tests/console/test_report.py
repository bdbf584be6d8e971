"""The morning page, a card's evidence, and the cures of what needs a person."""

import pytest

from agents.tokens import Caller
from console import needs
from console.views import evidence, report

DIFF = "--- a/tax.py\n+++ b/tax.py\n@@ -1 +1 @@\n-RATE = 0.2\n+RATE = 0.19\n"


@pytest.fixture
def ada(owner):
    return owner.agent("ada")


def land(owner, ada, title, diff=DIFF, branch="dispatcher/main", **more):
    card, check = owner.card(title), {"command": "pytest -q", "passed": True, "output": "\x1b[32m3 passed"}
    claim, proof = ada.claim(card), {"branch": branch, "commit": "c0ffee1234567", "diff": diff, "check": check}
    ada.call("complete", claim, result="Did 2*3*4", cost=0.25, tokens=1500, evidence=proof, **more)
    return f"card/{card['id']}/", claim["run"]


def test_the_report_has_the_whole_night(person, owner, ada):
    land(owner, ada, "Landed"), land(owner, ada, "Doubted", review="Nothing changed.")
    ada.call("ask", ada.claim(owner.card("Asking")), question="Keep src/__init__.py?")
    ada.call("fail", ada.claim(owner.card("Failing")), reason="The check failed.", cost=1)
    text = person.open("board/main/report/").text
    for words in (
        "Landed 1 To review 1 Questions 1 Failed runs 1 Cost 1.50 3k tokens",
        "Nothing changed.",
        "Keep src/__init__.py?",
        "The check failed.",
        "ada 4 runs",
        "git merge dispatcher/main",
    ):
        assert words in text


def test_the_command_that_takes_the_branch_is_safe_to_paste(person, owner, ada):
    land(owner, ada, "a", branch="--x; rm y")
    assert "git merge 'refs/heads/--x; rm y'" in person.open("board/main/report/").text


def test_the_default_period_starts_at_the_last_visit_and_an_open_tab_is_none(person, owner, ada, clock):
    def landed(query="", **headers):
        return len(person.open(f"board/main/report/{query}", **headers).having("report-row"))

    land(owner, ada, "evening")
    assert landed() == landed() == 1
    clock.skip(report.VISIT.seconds + 1)
    land(owner, ada, "night")
    assert landed(**{"HX-Request": "true"}) == 2
    clock.skip(report.VISIT.seconds + 1)
    assert (landed(), landed(), landed("?period=all")) == (1, 1, 2)
    drawn = next(attrs["value"] for _, attrs in person.open("board/main/report/").tags if attrs.get("name") == "until")
    land(owner, ada, "unread")
    assert "unread unread" in person.press("board/main/report/read/", until=drawn).text and landed() == 1


def test_a_card_shows_its_evidence_and_folds_large_files(person, owner, ada):
    size = evidence.LINES_PER_FILE + 1
    at, run = land(owner, ada, "a", f"{DIFF}--- /dev/null\n+++ b/big.txt\n@@ -0,0 +1,{size} @@\n" + "+filler\n" * size)
    page = person.open(at)
    for words in ("Did 2*3*4", "Cost 0.25", "1,500 tokens", "c0ffee1234", "check passed pytest -q 3 passed", "folded"):
        assert words in page.text
    assert len(page.having("added")) == len(page.having("removed")) == 1
    assert len(person.open(f"{at}{run}/diff/?file=1").having("added")) == size
    assert "RATE" not in person.open(at, **{"HX-Request": "true"}).text


def test_output_opens_at_its_end_and_goes_on_from_there(person, owner, ada, monkeypatch):
    monkeypatch.setattr(evidence, "LINES_OF_OUTPUT", 2)
    claim = ada.claim(card := owner.card("a"))
    ada.call("log", claim, lines=["one", "two", "three"])
    for query, texts in (("", ["two", "three"]), ("?after=2", ["three"])):
        found = person.open(f"card/{card['id']}/{claim['run']}/output/{query}").response.json()
        assert found["live"] and [line["text"] for line in found["lines"]] == texts


def test_a_verdict_leads_to_the_next_card_and_line_comments_reach_the_agent(person, owner, ada):
    owner.patch("boards/main", review=True)
    (first, _), (second, run) = land(owner, ada, "a"), land(owner, ada, "b")
    assert "1 of 2 in review" in person.open(first).text
    assert person.press(first + "approve/").response.request["PATH_INFO"] == f"/admin/{second}"
    page = person.press(second + "reject/", run=run, note=["tax.py:1\r\n> RATE = 0.19\r\nKeep 0.2"])
    assert page.response.request["PATH_INFO"] == "/admin/board/main/report/"
    assert ada.next()["context"]["comments"][-1]["body"].startswith("tax.py:1\n> RATE = 0.19\nKeep 0.2")


def test_an_answer_goes_only_to_the_question_that_was_shown(person, owner, ada):
    card = owner.card("a")
    ada.call("ask", first := ada.claim(card), question="One?")
    person.press(f"card/{card['id']}/answer/", run=first["run"], answer="Yes")
    ada.call("ask", ada.claim(card), question="Two?")
    assert "asked another" in person.press(f"card/{card['id']}/answer/", run=first["run"], answer="Again").text
    assert sorted(run["answer"] or "" for run in owner.runs(card)) == ["", "Yes"]


def test_each_thing_that_needs_a_person_is_cured_from_its_button(person, owner, ada):
    def cure(label):
        [item] = owner.get("dispatcher/status")["needs_a_person"]
        button = needs.with_cure(Caller(owner.id, owner.name), item)["button"]
        assert button.label == label and label in person.open("").text
        path = button.url.removeprefix("/admin/")
        return person.press(path, enabled="on") if button.posts else person.open(path)

    land(owner, ada, "earlier")
    owner.configure(enabled=False)
    first = owner.card("a", status="blocked", claimable=False)
    owner.card("b", "blocked-on:a")
    for label in ("Resume", "Make claimable", "Switch dispatch on"):
        cure(label)
    owner.delete(f"grants/{owner.all('grants')[0]['id']}")
    assert "Take cards" in cure("Give a grant").text
    person.press("board/main/grant/", agent="ada", scope="project_tasks")
    ada.post("me/pause", blocked=True, reason="Logged out")
    cure("Resume ada")
    assert "Nothing needs you" in person.open("").text and owner.dispatch() == {first["title"]: "ada"}
