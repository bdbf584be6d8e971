import pytest

from harness.repo.plan_boxes import tick, with_ticks_of, without_new_ticks

PLAN = """\
```
- [ ] T001 An example
```
<!--
- [ ] T001 Hidden
-->
- [ ] T0010 Later\r
- [ ] **T001** [P] Lay out the project\r
- [ ] T002 Test
- [ ] T002 Test again
* [ ] 2. Parent
  - [ ]* 2.1 Child
  - [ ] 2.10 Tenth child
1. [ ] Write the docs and more
1. [ ] Write the *docs*
- [ ] A title that is
  wrapped
### [ ] Task 7: Heading
- [ ] ???
"""


@pytest.mark.parametrize(
    ("key", "title", "line"),
    [
        ("T001", "Renamed by a person", 8),
        ("auth-T001", "Lay out the project", 8),
        ("T002", "Test", 9),
        ("T002~2", "Test again", 10),
        ("2", "Parent", 11),
        ("2.1", "Child", 12),
        ("2.10", "Tenth child", 13),
        ("write-the-docs", "Write the *docs*", 15),
        (None, "A title that is wrapped", 16),
        ("7", "Heading", 18),
        ("T999", "Not in the plan", None),
        (None, "Layout", None),
        (None, "project", None),
    ],
)
def test_a_card_ticks_its_own_box_and_no_other_byte(key, title, line):
    lines = PLAN.split("\n")
    if line:
        lines[line - 1] = lines[line - 1].replace("[ ]", "[x]")
    assert tick(PLAN, key, title) == "\n".join(lines)


def test_ticks_are_taken_back_and_carried_over_without_losing_edits():
    before, after = "- [x] a\n- [ ] b\n", "- [x] a\n- [X] b\n- [x] new\n"
    assert without_new_ticks(after, before) == "- [x] a\n- [ ] b\n- [x] new\n"
    assert with_ticks_of("- [ ] first\n- [ ] a\n- [ ] b\n", after) == "- [ ] first\n- [x] a\n- [x] b\n"
