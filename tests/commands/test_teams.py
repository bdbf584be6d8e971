"""The commands for reporting lines, reviewers, subtasks and members."""

import pytest

from dispatcher_project.errors import OperatorError
from tests.commands.calling import attempt, report, text
from tests.teams.test_unattended_bus import Project

pytestmark = pytest.mark.usefixtures("owner")


def test_titles_reporting_lines_and_reviewers_are_set_and_listed():
    text("add_agent", "ada", "--board", "main", "--title", "Architect")
    text("add_agent", "bob", "--board", "main", "--reports-to", "ada")
    assert [row.split()[:2] for row in text("agent", "list").splitlines()[1:]] == [["ada", "Architect"], ["bob", "ada"]]
    assert attempt("agent", "edit", "ada", "reports_to=bob").status == 1
    assert report("agent", "edit", "bob", "reports_to=null")["reports_to"] is None
    board = report("board", "edit", "main", "review=true", "reviewers=ada, bob", "answers-questions=true")
    assert (board["reviewers"], board["answers_questions"]) == (["ada", "bob"], True)
    assert "ada,bob" in text("board", "list")


def test_subtasks_are_shown_under_their_parent(owner):
    ada = owner.agent("ada")
    owner.card("big")
    claim = ada.next()
    owner.card("later")
    ada.call("split", claim, cards=[{"key": "part", "title": "A part"}])
    [part] = report("list", "--parent", "BIG")
    assert [row[:6] for row in text("list").splitlines()[1:]] == ["big   ", f"  {part['key'][:4]}", "later "]
    assert "part of big" in text("show", part["key"]) and "A part" in text("show", "big").partition("Subtasks")[2]


def test_a_review_does_not_hide_the_work_in_show(owner):
    ada, bob = owner.agent("ada"), owner.agent("bob")
    owner.patch("boards/main", review=True, reviewers=["bob"])
    ada.call("complete", ada.claim(owner.card("T1")), result="Made it.", evidence={"diff": "+a line"})
    bob.call("approve", bob.next(), comment="It is right.")
    assert all(part in text("show", "T1", "--diff") for part in ("Made it.", "+a line", "review  approved"))


def test_a_member_acts_in_the_workspace_within_their_role_until_removed(owner, tmp_path):
    owner.card("T1")
    [mine] = report("workspace", "list")
    assert report("member", "add", "bea", "--new-account")["token"]
    as_bea = ("--owner", "bea", "--workspace", mine["owner"])
    assert [card["key"] for card in report("list", *as_bea)] == ["T1"] and report("list", "--owner", "bea") == []
    assert attempt("comment", "T1", "Hello.", *as_bea).status == 1
    text("member", "edit", "bea", "role=manager")
    assert "bea" in report("comment", "T1", "Hello.", *as_bea)["author"]
    assert "Only the workspace's owner" in attempt("add_agent", "ada", *as_bea).err
    with pytest.raises(OperatorError, match="--workspace bea"):
        text("link", tmp_path, "--board", "main", *as_bea)
    text("workspace", "leave", mine["owner"], *as_bea)
    assert report("member", "list") == []
    text("member", "add", "bea", "--role", "Reviewer")
    text("member", "remove", "bea")
    assert attempt("list", *as_bea).status == 1


def test_cards_are_deleted_only_when_confirmed(owner):
    owner.card("T1"), owner.card("T2")
    assert attempt("delete_cards", "T1", input="n").status and len(report("list")) == 2
    assert report("delete_cards", "T1", "--yes")["changed"] == 1
    assert [card["key"] for card in report("list")] == ["T2"]


def test_a_question_on_the_bus_is_answered_by_its_id(owner):
    owner.board("shop")
    owner.post("links", boards=["main", "shop"])
    asked = Project(owner, "main").ask("shop")["question_id"]
    assert text("answer", asked, "8080") == f"Answered {asked}.\n"
    assert owner.get(f"questions/{asked}")["answer"] == "8080"
