import pytest

from boards.importers.reading import formats
from boards.importers.records import BadPlan
from core import limits
from core.errors import TooLarge
from tests.plans.reading import Read, json_lines

JIRA = """\
Summary,Issue key,Issue id,Status,Resolution,Priority,Labels,Labels,Inward issue link (Blocks),\
Outward issue link (Blocks),Outward issue link (Cloners),Parent
Launch,WEB-10,510,To Do,,Lowest,,,WEB-9,,,
Old idea,WEB-9,509,Closed,Won't Do,Low,,,,,WEB-2,
Forms,WEB-2,502,Done,Done,Highest,ui,web,,WEB-10,,501
Site,WEB-1,501,With legal,,Medium,,,,,,
"""


def test_jira_is_read_oldest_first_with_links_in_their_direction():
    plan = Read(JIRA)
    assert (plan.plan.format, plan.keys) == ("jira", ["WEB-1", "WEB-2", "WEB-9", "WEB-10"])
    assert plan.waits == {"WEB-1": ["WEB-2"], "WEB-10": ["WEB-2", "WEB-9"]}
    assert plan.each("status") == ["backlog", "done", "cancelled", "todo"]
    assert plan.each("priority") == [2, 4, 1, 0]
    assert (plan["WEB-2"].labels, plan.links.stated) == (["ui", "web"], 2)
    assert "Held: WEB-1. The status 'With legal' is not understood" in plan.warnings


def test_linear_has_word_priorities_short_rows_and_cancelled_work():
    plan = Read("""
        ID,Team,Title,Status,Priority,Labels,Completed,Canceled,Archived,Parent issue,Blocked by
        A-1,Core,One,Canceled,Urgent,"Bug, UI"
        A-2,Core,Two,Live,No priority,,2030-01-01
        A-3,Core,Three,Todo,Low,,,,2030-01-01,A-4,"A-1, A-2"
        A-4,Core,Four,Triage
    """)
    assert plan.each("status") == ["cancelled", "done", "cancelled", "backlog"]
    assert plan.each("priority") == [4, 0, 1, 0]
    assert (plan["A-1"].labels, plan.waits) == (["Bug", "UI"], {"A-3": ["A-1", "A-2"], "A-4": ["A-3"]})


def bead(key, *links, **fields):
    dependencies = [{"issue_id": key, "depends_on_id": other, "type": kind} for kind, other in links]
    return {"id": key, "title": key, "status": "open", "issue_type": "task", "dependencies": dependencies, **fields}


def test_in_beads_zero_is_the_highest_priority_and_only_blocks_links_block():
    plan = Read(
        json_lines(
            bead("b-1", ("blocks", "b-2"), ("related", "b-3"), ("blocks", "b-5"), priority=0),
            bead("b-2", ("parent-child", "b-4"), priority=4, status="closed"),
            bead("b-3", priority=2, status="deferred"),
            bead("b-4", ("parent-child", "b-3"), priority=1, issue_type="epic"),
            bead("b-5", status="tombstone"),
        )
    )
    assert (plan.plan.format, plan.each("priority")) == ("beads", [4, 0, 2, 3])
    assert (plan.waits, plan.links.outside) == ({"b-1": ["b-2"], "b-4": ["b-2", "b-3"]}, {})
    assert (plan["b-3"].status, plan["b-3"].hold) == ("backlog", "backlog")


def test_task_master_numbers_restart_in_each_tag_and_name_siblings_in_a_subtask():
    subtasks = [{"id": 1, "title": "a"}, {"id": 2, "title": "b", "dependencies": [1, "1.1"]}]
    tasks = [
        {"id": 1, "title": "One", "status": "done", "subtasks": [{"id": 1, "title": "x", "status": "done"}]},
        {"id": 2, "title": "Two", "priority": "high", "details": "How", "dependencies": [1], "subtasks": subtasks},
    ]
    plan = Read({"master": {"tasks": tasks}, "next": {"tasks": [{"id": 1, "title": "Other"}]}})
    assert plan.keys == ["1", "1.1", "2", "2.1", "2.2", "next/1"]
    assert plan.waits["2.2"] == ["1", "1.1", "2.1"]
    assert (plan["2.2"].priority, plan["2"].body) == (3, "## Details\n\nHow")
    assert Read({"tasks": tasks}).keys == plan.keys[:-1]


def test_github_pull_requests_are_left_out_and_state_may_be_missing():
    plan = Read(
        [
            {"number": 12, "title": "Fix", "pull_request": {}},
            {"number": 11, "title": "Later", "body": "Blocked by #9, see #10", "labels": [{"name": "prio:p1"}]},
            {"number": 10, "title": "No", "state": "closed", "state_reason": "not_planned", "body": None},
            {"number": 9, "title": "Yes", "state": "CLOSED", "labels": [{"name": "difficulty: high"}]},
        ]
    )
    assert (plan.keys, plan.waits) == (["9", "10", "11"], {"11": ["9"]})
    assert (plan.each("status"), plan.each("priority")) == (["done", "cancelled", "open"], [0, 0, 3])


def test_trello_status_comes_from_the_list_and_closed_means_archived():
    lists = [
        {"id": "c", "name": "Done 🎉", "pos": 3},
        {"id": "a", "name": "Doing", "pos": 1},
        {"id": "b", "name": "Old", "pos": 2, "closed": True},
    ]
    cards = [
        {"id": f"card{n}", "idShort": n, "name": "Card", "idList": place, "closed": closed, "pos": n}
        for n, (place, closed) in enumerate([("c", True), ("a", False), ("a", True), ("b", False)], 1)
    ]
    checklists = [{"idCard": "card2", "name": "Steps", "checkItems": [{"name": "Go", "state": "complete"}]}]
    plan = Read({"lists": lists, "cards": cards, "checklists": checklists})
    assert (plan.keys, plan.each("status")) == (["2", "3", "4", "1"], ["in_progress", "cancelled", "cancelled", "done"])
    assert plan["2"].body == "## Steps\n\n- [x] Go"


def test_our_own_csv_takes_common_column_names_and_names_the_ones_it_skips():
    plan = Read("ID,Summary,Depends on,Priority,Difficulty,Colour\nA,One,,-2,high,red\nB,Two,A; Z,High,,\n")
    assert (plan.each("priority"), plan["A"].labels) == ([-2, 3], ["difficulty:high"])
    assert (plan.waits, plan.links.outside) == ({"B": ["A"]}, {1: ["Z"]})
    assert "not imported: 'colour'" in plan.warnings


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('# Exported today\n{"title": "One"}', "line 1, column 1: this is not valid JSON"),
        ("key,title\nA,One\nB,Two,three\n", "line 3: this row has more cells"),
        ('key,title\nA,One\nB,"Two\nC,Three\n', "line 3: this row is not valid CSV"),
        ("key,status\nA,todo\n", "line 1: the header has no title"),
        ("key,title,priority\nA,One,1.234\n", "line 2: priority is '1.234'"),
        ("key,title,not_before\nA,One,01/02/2030\n", "line 2: '01/02/2030' is not a time"),
        (JIRA + "Total\n", "line 6: issue key is missing"),
        ('{"title": "One"}\n\n{"title": "Two"\n', "line 3, column"),
        ('{"title": "One"}\n[1]\n', "line 2: expected a JSON object"),
        ('{"title": {"en": "One"}}\n', "line 1: title must be text"),
        ('{\n "tasks": [\n  {"id": 1,}\n ]\n}', "line 3, column"),
        ('{"colour": "red"}', "has no title field"),
        ("[" * 100_000, "not valid JSON"),
        ("key,title\nA,One\nB,Café\n".encode("latin-1"), "line 3: this is not UTF-8"),
        ("key,title\nA,One\n".encode("utf-16"), "not UTF-8"),
        ("```csv\nkey,title\nA,One\n```\n", "code fence"),
        ("id,tur,baslik\n1,Task,Bir\n2,Bug,Iki\n", "column:NAME=title"),
        ("Just some words.\n", "No tasks were found"),
        ("", "No tasks were found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_file_is_refused_with_its_place(content, message):
    with pytest.raises(BadPlan, match=message):
        Read(content)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("w+b") as file:
        file.truncate(limits.IMPORT_BYTES + 1)
        with pytest.raises(TooLarge, match="200 MB"):
            formats.read_plan(file)
