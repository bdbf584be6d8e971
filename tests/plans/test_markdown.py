import pytest

from boards.importers.reading.markdown import outline
from boards.importers.records import BadPlan
from core.errors import TooLarge
from tests.plans.reading import Read


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ("- [ ] T045a Wire it", "T045a"),
        ("- [ ] T007.1 Wire it", "T007.1"),
        ("- [ ] T-HF01 Wire it", "T-HF01"),
        ("- [ ] T012-A Wire it", "T012-A"),
        ("- [ ] **T003** Wire it", "T003"),
        ("- [ ] **T003: Wire it**", "T003"),
        ("- [ ] [T003] Wire it", "T003"),
        ("* [ ] `T003` — Wire it", "T003"),
        ("1. [ ] T003. Wire it", "T003"),
        ("- [] T003 Wire it", "T003"),
        ("- [ ] [P] T003 Wire it", "T003"),
        ("### T003: Wire it", "T003"),
        ("### [ ] T003 - Wire it", "T003"),
    ],
)
def test_a_spec_kit_id_is_found_however_it_is_dressed(line, key):
    plan = Read(f"- [ ] T001 First\n\n{line}\n")
    assert (plan.plan.format, plan.keys, plan[key].title) == ("speckit", ["T001", key], "Wire it")


def test_tags_are_labels_and_only_a_priority_tag_is_a_priority():
    plan = Read("""
        ## Phase 3: Sign-in
        - [ ] T001 [P] [US1] [H] Hard one
        - [ ] T002 [P1] [US1, US2] Important one
        - [ ] T003 [HIGH] Unclear one [L]
        - [ ] T004 [docs](https://example.com) need a look
    """)
    assert plan.each("labels") == [
        ["phase:3", "US1", "H"],
        ["phase:3", "US1", "US2"],
        ["phase:3", "HIGH", "L"],
        ["phase:3"],
    ]
    assert plan.each("priority") == [0, 3, 0, 0]
    assert plan.each("parallel") == [True, False, False, False]
    assert plan["T004"].title == "[docs](https://example.com) need a look"


def test_each_mark_is_a_status():
    plan = Read("- [x] T1 a\n- [X] T2 a\n- [-] T3 a\n- [~] T4 a\n- [ ] ~~T5~~ a\n- [x] ~~T6~~ a\n- [ ]* T7 a\n")
    assert plan.each("status") == ["done", "done", "in_progress", "backlog", "cancelled", "done", "todo"]
    assert plan.held == ["T4"]
    assert plan["T7"].labels == ["optional"]


def test_a_wrapped_title_is_joined_and_what_follows_is_the_body():
    plan = Read("""
        - [ ] T001 Build the
          parser
          - keep it small
          - [ ] and tested

          ```
          - [ ] T099 an example
          ```

        **Checkpoint**: not part of it
        - [ ] T002 Ship
          **Files**: setup.py
    """)
    assert plan.each("title") == ["Build the parser", "Ship"]
    assert plan.each("body") == [
        "- keep it small\n- [ ] and tested\n\n```\n- [ ] T099 an example\n```",
        "**Files**: setup.py",
    ]


def test_fenced_commented_and_id_less_lines_are_not_tasks():
    plan = Read("""
        - [ ] T001 One
        - [ ] T002 Two

        ~~~
        - [ ] T003 Fenced
        ~~~
        <!--
        - [ ] T004 Commented
        -->
        ## Validation
        - T001 and T002 may overlap
        - [ ] Everything passes
        - [ ] FR-001 is covered
    """)
    assert plan.keys == ["T001", "T002"]
    assert "not cards: 2, from line 12" in plan.warnings


def test_a_fence_that_swallows_tasks_is_refused_with_its_line():
    with pytest.raises(BadPlan, match=r"line 2: .* never closed"):
        Read("- [ ] T001 One\n```\ncode\n- [ ] T002 Two\n")


def test_a_heading_and_a_checkbox_with_one_id_are_one_task():
    plan = Read("""
        ### T001: [P] Make the folder
        Under lib/.
        ### T002: Fill it
        ## Checklist
        - [x] T001 Make the folder
        - [ ] T002 Fill it (depends on T001)
    """)
    assert (plan.keys, plan.each("status"), plan.warnings) == (["T001", "T002"], ["done", "todo"], "")
    assert (plan["T001"].body, plan.waits) == ("Under lib/.", {"T002": ["T001"]})


def test_tasks_may_be_numbered_headings_with_fields():
    plan = Read("""
        ### Task 1: Lay out ✅
        **Priority**: Critical
        ### Task 2-3: Tests
        #### Task 2: Unit
        **Status**: In Progress
        **Complexity**: High
        #### Task 3: End to end
        **Depends On**: Tasks 1, 2
        It depends on 4 services.
    """)
    assert plan.each("status") == ["done", "in_progress", "todo"]
    assert plan.each("priority") == [4, 0, 0]
    assert (plan.waits, plan.links.outside) == ({"3": ["1", "2"]}, {})
    assert "complexity:high" in plan["2"].labels


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("(depends on T010, T012-T014)", "T010 T012 T012a T013 T014"),
        ("depends on T012–13.", "T012 T012a T013"),
        ("Blocked by **T010** and `T011`", "T010 T011"),
        ("Dependencies: T010 (schema), T011 (api)", "T010 T011"),
        ("[deps: T10]", "T010"),
        ("(after T013 through T014)", "T013 T014"),
        ("does not depend on T010", ""),
        ("no dependency on T010", ""),
        ("like T010, but shorter", ""),
    ],
)
def test_dependencies_are_read_from_the_words_of_a_task(words, expected):
    earlier = "".join(f"- [ ] {key} Earlier\n" for key in ("T010", "T011", "T012", "T012a", "T013", "T014"))
    assert Read(f"{earlier}- [ ] T020 Last {words}\n").waits.get("T020", []) == expected.split()


def test_a_closing_section_may_state_dependencies():
    plan = Read("""
        - [ ] T001 a
        - [ ] T002 b
        - [ ] T003 c
        - [ ] T004 d

        ## Dependencies
        - T001 blocks T002, T003
        - T004 (docs) depends on T003
        - **Story 2**: Depends on T004
    """)
    assert plan.waits == {"T002": ["T001"], "T003": ["T001"], "T004": ["T003"]}


def test_in_kiro_the_number_gives_the_parent_and_the_parent_comes_last():
    plan = Read("""
        - [ ] 1. Start
        - [ ] 2. Storage (depends on task 1)
        - [ ] 2.9 Tables
            - _Requirements: 1.1, 2.10_
          - [ ]\\* 2.10 Tests
          - [ ] 3. Finish
    """)
    assert (plan.plan.format, plan.keys) == ("kiro", ["1", "2.9", "2.10", "2", "3"])
    assert plan.waits == {"2": ["1", "2.10", "2.9"], "2.9": ["1"], "2.10": ["1"]}


def test_in_openspec_the_numbered_headings_are_phases():
    plan = Read("## 1. Core\n- [ ] 1.1 a\n- [ ] 1.2 b\n## 2. Docs\n- [ ] 2.1 c\n", "phases")
    assert (plan.plan.format, plan.waves, plan["2.1"].labels) == ("openspec", ["1.1 1.2", "2.1"], ["phase:2"])


def test_a_plain_checklist_takes_keys_from_titles_and_parents_from_indentation():
    plan = Read("""
        # Summary
        - [ ] Move house
          - [x] 3 boxes to pack
          - [ ] Test
        - [ ] 2.0 release party
        - [ ] Test
        - [ ] .env file
    """)
    assert plan.keys == ["3-boxes-to-pack", "test", "move-house", "2-0-release-party", "test~2", "env-file"]
    assert (plan.waits, plan.warnings) == ({"move-house": ["3-boxes-to-pack", "test"]}, "")
    assert plan["env-file"].title == ".env file"


def test_a_table_in_a_plan_does_not_make_it_csv():
    plan = Read("# Tasks\n\n| ID | Title | Status |\n|---|---|---|\n\nName, status and id follow.\n- [ ] T001 One\n")
    assert plan.keys == ["T001"]


def test_tasks_nested_past_the_limit_are_refused():
    with pytest.raises(BadPlan, match="line 51: tasks are nested"):
        Read("".join(f"{' ' * depth}- [ ] Step\n" for depth in range(60)))


def test_dependencies_may_be_listed_under_their_label():
    plan = Read("### T1 a\n### T2 b\n### T3 c\n**Depends on**:\n- T1 (schema)\n\n**See also**:\n- T2\n")
    assert plan.waits == {"T3": ["T1"]}


def test_a_tag_that_lists_files_goes_in_the_body():
    record = Read("- [ ] T001 [P] [H] [files: a.py, lib/b.py] Split it\n")["T001"]
    assert (record.title, record.labels, record.body) == ("Split it", ["H"], "files: a.py, lib/b.py")


def test_a_plan_with_too_many_lines_is_refused(monkeypatch):
    monkeypatch.setattr(outline, "MAX_LINES", 3)
    with pytest.raises(TooLarge, match="3 lines"):
        Read("- [ ] One\n\n\n- [ ] Two\n")


def test_a_key_made_from_a_title_is_the_same_however_its_accents_are_encoded():
    assert Read("- [ ] Cafe\u0301 menu").keys == Read("- [ ] Caf\u00e9 menu").keys == ["café-menu"]


def test_a_terminals_colours_hide_no_task():
    assert Read("- [ ] T001 One\n\x1b[1;32m- [ ] T002 Two\x1b[0m\n").by_key["T002"].title == "Two"
