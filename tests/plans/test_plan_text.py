from boards.importers.models import DeletedTask, ImportChoices, PlanText
from tests.plans.reading import Read

PLAN = """
# Tasks: Kiosk

Never change money.py.

## Phase 1: Ordering

**Goal**: A guest can order.

### Tests first: these MUST FAIL

- [ ] T001 Test an order in tests/test_order.py

### Implementation

- [ ] T002 Take an order

## Phase 2: Paying

- [ ] T003 Test that a bad card must fail with an error
- [ ] T004 Write a failing test for tips
- [ ] T005 Fix the failing tests

## Parallel examples

Not for agents.
"""


def load(owner, text=PLAN, **options):
    files = {"file": ("tasks.md", text)}
    return owner.expect("POST", "boards/main/import", files=files, data={"claimable": True, **options})


def test_a_claim_has_the_plans_header_its_phase_and_its_path(owner):
    load(owner, path="specs/001/tasks.md")
    assert load(owner, PLAN.replace("money.py", "cash.py"))["unchanged"] == 5
    card = owner.all("cards")[0]
    plan = owner.agent("ada").expect("POST", f"cards/{card['id']}/claim")["context"]["plan"]
    for words in ("specs/001/tasks.md", "specs/001/spec.md", "Never change cash.py", "A guest can order", "MUST FAIL"):
        assert words in plan
    assert "Paying" not in plan and "Not for agents" not in plan
    assert PlanText.objects.filter(text__contains="Never change").count() == 1


def test_only_tests_that_must_fail_first_are_labelled():
    plan = Read(PLAN)
    assert [key for key in plan.keys if "tests-first" in plan[key].labels] == ["T001", "T004"]


def test_deleting_a_board_deletes_what_it_remembers(owner):
    load(owner, map=["Live=done", "Soon=todo"])
    assert len(ImportChoices.objects.get().meanings) == 2
    owner.expect("DELETE", f"cards/{owner.all('cards')[0]['id']}")
    assert DeletedTask.objects.count() == 1
    owner.expect("DELETE", "boards/main")
    assert [model.objects.count() for model in (PlanText, DeletedTask, ImportChoices)] == [0, 0, 0]
