"""The day's commands, through the app in the command's own process."""

import os
import sys

import pytest

from dispatcher_project.commands import output
from dispatcher_project.commands.base import load
from dispatcher_project.commands.catalog import COMMANDS
from dispatcher_project.errors import OperatorError
from tests.commands.calling import attempt, report, text

pytestmark = pytest.mark.usefixtures("owner")


def test_add_makes_a_card_that_an_agent_gets(owner):
    owner.agent("ada")
    first = report("add", "First", "--board", "main", "--key", "A", "-p", "high", "--body", "-", input="Do *it*")
    assert (first["labels"], first["priority"], first["body"]) == (["claimable"], 3, "Do *it*")
    report("add", "Second", "--board", "main", "--key", "B", "--after", "a")
    report("add", "Idea", "--board", "main", "--draft")
    assert owner.dispatch() == {"First": "ada"}
    assert text("why", "b").startswith("blocked: ")
    with pytest.raises(OperatorError, match="no card 'Z'"):
        text("add", "Third", "--board", "main", "--after", "Z")


def test_a_key_stands_for_a_card_unless_it_is_ambiguous(owner):
    owner.board("other")
    ours, _ = owner.card("a/b ?#1"), owner.card("a/b ?#1", board="other")
    with pytest.raises(OperatorError, match=r"several boards \(main, other\)"):
        text("show", "A/B ?#1")
    assert report("show", "A/B ?#1", "--board", "main")["id"] == report("show", ours["id"])["id"] == ours["id"]
    with pytest.raises(OperatorError, match="no card"):
        text("show", ours["id"], "--board", "other")


def test_list_reads_every_page_and_filters(owner, monkeypatch):
    monkeypatch.setattr("dispatcher_project.commands.client._PAGE", 2)
    for number in range(5):
        owner.card(f"T{number}", *["odd"] * (number % 2))
    assert [card["key"] for card in report("list")] == ["T0", "T1", "T2", "T3", "T4"]
    assert [card["key"] for card in report("list", "--label", "odd", "--status", "todo,done", "-n", "1")] == ["T1"]
    assert report("list", "--status", "done") == []


def test_show_gives_the_reason_the_comments_and_the_evidence(owner):
    owner.card("T1")
    ada = owner.agent("ada")
    text("comment", "T1", "Mind the \x1b[2J gap")
    check = {"command": "make test", "passed": False, "output": "1 failed"}
    evidence = {"branch": "b", "commit": "abc123", "diff": "diff --git a/x b/x\n+new\n", "check": check}
    ada.call("complete", ada.next(), result="Did it.", review="Look.", evidence=evidence, cost=0.5)
    shown = text("show", "T1")
    for part in ("Why it waits", "Mind the  [2J gap", "Did it.", "commit abc123 on b", "1 failed", "changed x", "0.50"):
        assert part in shown
    assert "+new" not in shown and "\n+new\n" in text("show", "T1", "--diff")


def test_report_takes_a_time_as_people_type_it(owner):
    owner.card("T1")
    ada = owner.agent("ada")
    ada.call("complete", ada.next(), cost=2, tokens=1000)
    assert "Cost: 2.00" in text("report", "--since", "2 hours ago")
    assert report("report", "--board", "main", "--since", "2999-01-31")["landed"] == []
    for time, cause in (("03/04/2030", "day or month"), ("whenever", "not a time")):
        assert cause in attempt("report", "--since", time).err


def test_the_command_that_takes_the_branch_is_safe_to_paste(owner):
    owner.card("T1")
    ada = owner.agent("ada")
    ada.call("complete", ada.next(), evidence={"branch": "--x; rm y", "commit": "abc"})
    assert "git merge 'refs/heads/--x; rm y'" in text("report")


def test_a_schedule_shows_its_next_three_times_in_its_own_zone():
    made = text("schedule", "add", "Tidy", "--board", "main", "--cron", "30 3 * * *", "--timezone", "Asia/Tokyo")
    assert made.count("03:30 JST") == 3
    [one] = report("schedule", "list")
    assert "It is off." in text("schedule", "edit", one["id"], "--off")
    text("schedule", "remove", one["id"])
    assert report("schedule", "list") == []


def test_settings_take_numbers_lists_and_null(owner):
    owner.agent("007")
    changed = report("config", "max_running=4", "agents=007", "enabled=false")
    assert (changed["max_running"], changed["agents"], changed["enabled"]) == (4, ["007"], False)
    assert report("config", "agents=null")["agents"] is None
    assert "max_running" in attempt("config", "max_runing=4").err
    assert report("agent", "pause", "007")["paused"] and not report("agent", "resume", "007")["paused"]


def test_rules_keep_their_order_however_they_are_given(owner):
    owner.agent("ada")
    text("rebalance", "--rule", "a=ada", "b=ada", "c=ada", "--board", "main", "--rule", "title:d=@ada")
    assert [rule.get("label") or rule["title"] for rule in owner.get("boards/main")["routing"]] == list("abcd")


def test_a_second_owner_leaves_the_first_ones_commands_working(owner):
    owner.card("T1")
    assert report("add_owner", "grace").keys() == {"username", "password", "token"}
    assert (len(report("list")), report("list", "--owner", "grace")) == (1, [])
    assert "no owner named 'nobody'" in attempt("list", "--owner", "nobody").err
    assert owner.get("cards")["results"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["add", os.fsdecode(b"caf\xe9"), "--board", "main"], 1, "Argument 2 is not UTF-8"),
        (["stauts"], 1, "Did you mean status?"),
        (["runserver"], 1, "dispatcher up"),
        (["approve"], 2, "Missing argument"),
        (["list", "--board", ""], 1, "--board is empty"),
        (["list", "--status", "finished"], 1, "finished"),
        (["dispatch", "--enable", "--disable"], 2, "only one"),
        (["export_cards", "--board", "../cards"], 1, "There is no"),
    ],
)
def test_bad_input_names_its_cause_on_standard_error(arguments, status, cause):
    done = attempt(*arguments)
    assert (done.status, done.out) == (status, "")
    assert cause in done.err


def test_help_lists_every_command_apart_from_its_summary():
    overview = text("--help")
    for name, entry in COMMANDS.items():
        assert f"\n  {name}  " in overview
        assert entry.attribute == "main" or load(name).help


@pytest.mark.parametrize(
    ("words", "expected"),
    [("dispatcher appr", "approve"), ("dispatcher show t", "T1"), ("dispatcher list --board m", "main")],
)
def test_the_shell_completes_commands_cards_and_boards(owner, words, expected):
    owner.card("T1")
    env = {"_DISPATCHER_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert text(env=env) == f"plain,{expected}\n"


def test_a_table_fits_a_terminal_and_has_colour_only_there(capsys, monkeypatch):
    rows = [["T1", "done", "長い題名" * 20]]
    output.table(["card", "status", "title"], rows)
    assert capsys.readouterr().out == f"card  status  title\nT1    done    {rows[0][2]}\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "41")
    monkeypatch.delenv("NO_COLOR", raising=False)
    output.table(["card", "status", "title"], rows)
    assert capsys.readouterr().out.splitlines()[1] == f"T1    \x1b[32mdone  \x1b[0m  {rows[0][2][:13]}…"
