"""Finished work never arrives as todo, nor blocked work as ready."""

import io
import json
import zipfile

import pytest

from boards.importers.records import BadPlan
from core.errors import Invalid
from tests.plans.reading import Read, json_lines
from tests.plans.test_trackers import bead


def trello(*names, **more):
    cards = [{"idShort": n, "name": "Card", "idList": name, **more} for n, name in enumerate(names, 1)]
    return {"lists": [{"id": name, "name": name} for name in names], "cards": cards}


def issue(number, body="", repository="me/atlas", **more):
    url = f"https://github.com/{repository}/issues/{number}"
    return {"number": number, "title": f"Issue {number}", "state": "OPEN", "body": body, "url": url, **more}


@pytest.mark.parametrize(
    ("content", "unknown", "meaning", "status"),
    [
        ("key,title,status\nA,One,soonish\n", ("status", "soonish"), "soonish=done", "done"),
        (trello("Almost done"), ("status", "Almost done"), "almost DONE=in review", "in_review"),
        (trello("Doing / Done"), ("status", "Doing / Done"), "status:*=todo", "todo"),
        ("- [?] One", ("status", "[?]"), "[?]=blocked", "blocked"),
        ("### T1 One\n**Status**: Meh", ("status", "Meh"), "Meh=cancelled", "cancelled"),
        ("key,title,priority\nA,One,Spicy\n", ("priority", "Spicy"), "Spicy=high", "todo"),
        ("Title,Stand\nOne,Erledigt\n", ("column", "stand"), "column:Stand=status", "done"),
        ("Title,Must wait for\nOne,X\n", ("column", "must_wait_for"), "column:Must wait for=ignore", "todo"),
        (
            [issue(1, "Blocked by the legal review.")],
            ("dependency", "the legal review"),
            "dependency:the legal review=ignore",
            "open",
        ),
        (
            "Summary,Issue key,Inward issue link (Gantt)\nOne,W-1,W-2\n",
            ("link", "inward_issue_link_gantt"),
            "link:Inward issue link (Gantt)=ignore",
            "todo",
        ),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_is_not_understood_holds_its_card_until_a_map_explains_it(content, unknown, meaning, status):
    plan = Read(content)
    assert (plan.unknown, plan.each("hold")) == ([unknown], ["manual"])
    assert unknown[1] in plan.each("hold_reason")[0] and "--map" in plan.warnings
    plan = Read(content, map=[meaning])
    assert (plan.unknown, plan.held, plan.each("status")) == ([], [], [status])


def test_the_board_remembers_a_map_and_releases_what_it_explains(desk):
    rows = "key,title,status\nA,One,Live\nB,Two,Soon\nC,Three,Soon\n"
    assert desk.load(rows)["held"] == 3
    desk.edit("C", hold="manual", hold_reason="Mine")
    desk.load(rows, map=["Live=cancelled"], dry_run=True)
    assert desk.load(rows)["held"] == 3
    desk.load(rows, map=["Live=done", "Soon=todo"])
    assert desk.load(rows + "D,Four,Live\n")["held"] == 0
    assert [(c.status, c.hold) for c in desk.cards()] == [
        ("done", ""),
        ("todo", ""),
        ("backlog", "manual"),
        ("done", ""),
    ]
    assert desk.load(rows, map=["Soon="])["unknown"][0]["value"] == "Soon"


def test_a_card_that_a_person_resumed_is_neither_held_again_nor_said_to_be(desk):
    desk.load(rows := "key,title,status\nA,One,Live\n")
    desk.edit("A", hold="", hold_reason="")
    summary = desk.load(rows)
    assert (summary["held"], summary["warnings"], desk["A"].hold) == (0, [], "")


@pytest.mark.parametrize("entry", ["done", "=done", "Live=gone", "priority:Live=done"])
def test_a_bad_map_is_refused(entry):
    with pytest.raises(Invalid, match="The map"):
        Read("- [ ] One", map=[entry])


def test_numbers_are_priorities_only_where_their_direction_is_known():
    rows = "ID,Title,Priority\n1,One,1\n2,Two,3\n"
    assert Read(rows).unknown == [("scale", "priority")]
    assert Read(rows, map=["scale:priority=smallest_first"]).each("priority") == [4, 2]
    assert Read(rows.replace("ID", "key")).each("priority") == [1, 3]


def test_the_usual_words_of_five_languages_are_known():
    names = ("Por hacer", "Em andamento", "Terminé", "Zurückgestellt", "3. Sprint backlog", "Done (March)", "Not done")
    assert Read(trello(*names)).each("status") == ["todo", "in_progress", "done", "backlog", "backlog", "done", "todo"]


@pytest.mark.parametrize(
    "rows",
    [
        "Resumen,Clave de incidencia,Estado,Enlace de incidencia entrante (Blocks)\n"
        "a,H-1,Finalizada,\nb,H-2,Tareas por hacer,H-1",
        "Resumo,Chave da item,Status,Link de item interno (Blocks)\na,H-1,Concluído,\nb,H-2,Tarefas pendentes,H-1",
        "Résumé;Clé de ticket;État;Lien de ticket entrant (Blocks)\na;H-1;Terminé(e);\nb;H-2;À faire;H-1",
        "Zusammenfassung,Vorgangsschlüssel,Status,Eingehende Verknüpfung (Blocks)\n"
        "a,H-1,Fertig,\nb,H-2,Zu erledigen,H-1",
        "Task ID,Completed At,Name,Section/Column,Blocked By (Dependencies)\nH-1,2030-01-06,a,Doing,\nH-2,,b,To do,a",
        "Title,Description,Issue ID,URL,State\na,,H-1,u,Closed\nb,Blocked by H-1,H-2,u,To do",
        "Identifier,Name,State Name,Relations\n"
        'H-1,a,Done,[]\nH-2,b,Todo,"[{""type"": ""blocked_by"", ""issue"": ""H-1""}]"',
        "ID,Description,IsComplete,Requires\nH-1,a,true,\nH-2,b,false,H-1",
        "# Plan\n\n| ID | Tarea | Estado | Depende de |\n|-|-|-|-|\n"
        "| **H-1** | a | ✅ | - |\n| H-2 | b | ⬜ Pendiente | H-1 |",
        {"done": [{"id": "H-1", "text": "a"}], "todo": [{"id": "H-2", "text": "b", "deps": ["H-1"]}]},
        "ID,Title,State,Description\nH-1,a,Done,\nH-2,b,New,Blocked\xa0by\xa0H-1",
        "story_id,title,done,dependencies\nH-1,a,yes,None\nH-2,b,no,H-1",
        {"tasks": [{"id": "H-1", "title": "a", "completed": True}, {"id": "H-2", "title": "b", "dependsOn": ["H-1"]}]},
        {
            "userStories": [
                {"id": "H-2", "title": "b", "priority": 2, "dependsOn": ["H-1"]},
                {"id": "H-1", "title": "a", "priority": 1, "passes": True},
            ]
        },
    ],
    ids=lambda rows: str(rows)[:12],
)
def test_other_names_for_the_same_fields_give_the_same_cards(rows):
    plan = Read(rows)
    assert (plan.keys, plan.each("status"), plan.held) == (["H-1", "H-2"], ["done", "todo"], [])
    assert plan.waits == {"H-2": ["H-1"]}


@pytest.mark.parametrize(("issue", "parent"), [("10001", "10001.0"), ("10001.0", "10001"), ("10001.0", "10001.0")])
def test_a_jira_parent_is_found_by_an_id_that_a_spreadsheet_wrote_as_a_decimal(issue, parent):
    plan = Read(f"Summary,Issue key,Issue id,Status,Parent id\nTop,H-1,{issue},To Do,\nPart,H-2,10002,To Do,{parent}")
    assert (plan.plan.format, plan.waits, plan.warnings) == ("jira", {"H-1": ["H-2"]}, "")


def test_a_tilde_that_was_mapped_lifts_the_hold_and_a_card_that_it_cancelled_stays_so(desk):
    text = "- [~] T1 Paint\n"
    assert desk.load(text)["unknown"][0]["value"] == "[~]"
    desk.load(text, map=["[~]=todo"])
    assert (desk["T1"].status, desk["T1"].hold) == ("todo", "")
    desk.load("- [~] T1 Paint (skipped)\n", board="other")
    desk.load(text, board="other")
    assert [(card.status, card.hold) for card in desk.cards("other")] == [("cancelled", "")]


def test_azure_devops_gives_its_tree_as_title_columns_and_puts_1_first():
    plan = Read("ID,Work Item Type,Title 1,Title 2,State,Priority\n7,Epic,Top,,New,4\n8,Task,,Part,Removed,1\n")
    assert (plan.each("title"), plan.waits) == (["Top", "Part"], {"7": ["8"]})
    assert (plan.each("priority"), plan.each("status")) == ([1, 4], ["todo", "cancelled"])


def test_github_links_come_from_fields_urls_prose_and_comments():
    issues = [
        issue(1),
        issue(2, "Blocked by https://github.com/me/atlas/issues/1"),
        issue(3, "Requires the drawing (#1) and the paper (#2)"),
        issue(4, "## Depends on\n\n- #2\n\n## See also\n- #3", comments=[{"body": "Should be done after #1"}]),
        issue(5, blockedBy={"nodes": [issue(1, repository="me/frames")]}),
        issue(6, subIssues={"nodes": [issue(1)]}),
        issue(
            7,
            issue_dependencies_summary={"blocked_by": 1},
            parent_issue_url="https://api.github.com/repos/me/atlas/issues/6",
        ),
    ]
    for text in (issues, json.dumps(issues[:2]) + json.dumps(issues[2:]), "".join(map(json.dumps, issues))):
        plan = Read(text)
        assert plan.waits == {"2": ["1"], "3": ["1", "2"], "4": ["1", "2"], "6": ["1", "7"]}
        assert plan.held == ["5", "7"] and "me/frames#1" in plan["5"].hold_reason


def test_beads_gates_and_conditional_work_reach_no_agent_unasked():
    beads = [bead("a"), bead("b", ("conditional-blocks", "a")), bead("c", issue_type="gate")]
    plan = Read(json_lines(*beads, bead("d", ("waits-for", "a")), bead("e", ("parent-child", "a"))))
    assert (plan.held, plan.waits["d"]) == (["b", "c"], ["a", "e"])


def test_trello_templates_and_separators_are_not_work():
    board = trello("To do", desc="Blocked by #2")
    board["cards"] += [{"idShort": 2, "name": "Dig"}, {"name": "Form", "isTemplate": True}, {"name": "---"}]
    assert Read(board).waits == {"1": ["2"]} and len(Read(board).keys) == 2


def test_a_backlog_folder_is_one_card_for_each_task_file():
    def task(number, more=""):
        return (
            f"---\nid: task-{number}\ntitle: Fix: it\nstatus: To Do\nassignee: @ada\n{more}---\n- [ ] #1 Lint passes\n"
        )

    files = {"tasks/a.md": task(10, "dependencies:\n  - task-2\n"), "completed/b.md": task(2), "drafts/c.md": task(3)}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in (files | {"docs/d.md": task(4)}).items():
            archive.writestr(f"backlog/{name}", text)
    plan = Read(packed.getvalue())
    assert (plan.keys, plan.each("status")) == (["task-2", "task-3", "task-10"], ["done", "backlog", "todo"])
    assert (plan.waits, plan["task-2"].title, plan["task-2"].body) == (
        {"task-10": ["task-2"]},
        "Fix: it",
        "- [ ] #1 Lint passes",
    )
    assert Read(task(7)).keys == ["task-7"]
    with pytest.raises(BadPlan, match="zip file cannot be read"):
        Read(packed.getvalue()[:-30])


@pytest.mark.parametrize(
    ("text", "statuses", "held"),
    [
        ("- **T001**: [X] Paint\n- **T002**: [ ] Oil", "done todo", []),
        ("### Todo\n- [ ] Sweep\n### In Progress\n- [ ] Mend\n### Done\n- [ ] Dig", "todo in_progress todo", ["dig"]),
        ("## Setup\n- [ ] Sweep\n## Testing\n- [ ] Mend", "todo todo", []),
        ("## Todo\n- Sweep\n## Done\n- Dig\n## Links\n- Home", "todo done", []),
        ("## Tarea 1: a\nEstado: [x]\n## Tarea 2: b\n- [ ] c", "done todo", []),
        ("- [x] 1. Store\n- [~] 2. Migrate", "done todo", []),
        ("- [~] T1 Paint\n- [~] T2 Oil (skipped)\n  - [~] Cancelled", "backlog cancelled", ["T1"]),
        ("Legend: `[x]` done, `[~]` partly done, `[ ]` open\n\n- [~] T1 Paint", "in_progress", []),
        ("- [~] T1 Paint\n\n## Key\n| Mark | Meaning |\n|-|-|\n| [~] | Skipped |", "cancelled", []),
        ("[~] = skipped\n\nOr [~] = in progress\n\n- [~] T1 Paint", "backlog", ["T1"]),
        ("- [ ] T1 Paint (DONE)\n- [ ] T2 [BLOCKED] Oil\n- [ ] T3 Mark it as completed", "todo blocked todo", ["T1"]),
        ("- [ ] T1 Paint\n- [ ] T2 Oil\n## Summary\n- [x] T1 Paint", "todo todo", ["T1"]),
        ("- [ ] Paint\n- [x] Paint", "todo", ["paint"]),
        ("## Phases\n- [ ] **Phase 1: Kitchen**\n### Phase 1: Kitchen\n- [x] Fit the sink", "done", []),
        ("### Task 1: a\n```markdown\n```sh\nmake\n```\n## Help\n```\n### Task 2: b", "todo todo", []),
        ("# Story 1.2: Order\n\n## Status\n\nDone\n\n## Tasks\n- [ ] Task 1: a\n- [ ] Task 2: b", "done", []),
        ("## Epic 1: Food\n### Story 1.1: a\nStatus: review\n### Story 1.2: b", "in_review todo", []),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_markdown_task_has_the_status_that_the_file_gives_it_anywhere(text, statuses, held):
    plan = Read(text)
    assert (plan.each("status"), plan.held) == (statuses.split(), held)


def test_kiros_graph_gives_the_waves_and_a_checkpoint_follows_what_is_above_it():
    graph = json.dumps({"waves": [{"tasks": ["1.2", "1.3"]}, {"tasks": ["1.1"]}, {"tasks": ["3.1"]}]})
    tasks = "".join(f"- [ ] {key} x\n" for key in ("1.", "1.1", "1.2", "1.3", "2.", "3.", "3.1"))
    assert Read(f"{tasks}\n## Task Dependency Graph\n```json\n{graph}\n```").waves == ["1.2 1.3", "1.1 1", "2", "3.1 3"]


def test_ids_in_brackets_after_their_names_state_an_order():
    assert Read("- [ ] T001 a\n- [ ] T002 b\n\n## Order\n- Framing (T002) before doors (T001)").keys == ["T002", "T001"]


@pytest.mark.parametrize("typed", ["14 Mar 2027", "2027/03/14", "14.03.2027", "3/14/2027", "14 de marzo de 2027"])
def test_a_date_that_means_one_day_is_read(typed):
    assert Read(f"key,title,not_before\nA,Sow,{typed}\n")["A"].not_before.isoformat() == "2027-03-14T00:00:00+00:00"


@pytest.mark.parametrize("typed", ["03.04.2027", "14/03/27", "March 2027", "tomorrow"])
def test_any_other_date_is_refused(typed):
    with pytest.raises(BadPlan, match="is not a time"):
        Read(f"key,title,not_before\nA,Sow,{typed}\n")
