import csv
import io
from datetime import UTC, datetime

import pytest

from tests.plans.test_importing import PLAN

FIELDS = (
    "title",
    "body",
    "status",
    "priority",
    "position",
    "wave",
    "hold",
    "not_before",
    "assignee_id",
    "open_blockers",
)
FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "'=quoted", "''@twice"]


@pytest.fixture
def busy(desk):
    ada = desk.agent("ada")
    desk.load(PLAN, claimable=True)
    desk.edit("T002", assignee_id=ada.pk, priority=-3, hold="manual", not_before=datetime(2040, 1, 2, 3, tzinfo=UTC))
    keyless = desk.add(title="No key", body='  "Two"\nlines, é 🎉\n', labels=["claimable", "a,b", 'c;"d"'])
    desk.add(
        key="a, b", title="Waits", labels=["claimable", f"blocked-on:{keyless.id}", f"blocked-on:{desk['T003'].id}"]
    )
    for text in FORMULAS:
        desk.add(key=text, title=text, body=f"\t {text}", labels=[text, "claimable", "blocked-on:a, b"])
    return desk


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_an_export_makes_the_same_board_again(busy, format):
    exported = busy.export(format)
    summary = busy.load(exported, board="copy", claimable=True)
    assert (summary["warnings"], busy.board("copy").order) == ([], "waves")
    for original, copy in zip(busy.cards(), busy.cards("copy"), strict=True):
        assert [getattr(copy, name) for name in FIELDS] == [getattr(original, name) for name in FIELDS]
    assert busy.export(format, "copy") == exported


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_an_export_changes_nothing_on_its_own_board(busy, format):
    assert busy.counts(busy.export(format)) == (0, 0, 12)
    assert busy.counts(PLAN) == (0, 0, 4)


def test_an_export_can_be_edited_and_brought_back(busy):
    edited = busy.export("csv").replace(b"No key", b"Still no key").replace(b"the linter", b"two linters")
    assert busy.counts(edited) == (0, 2, 10)
    busy.load(PLAN)
    assert (busy["T003"].title, busy.cards()[4].title) == ("Add two linters", "Still no key")


def test_no_cell_of_the_csv_starts_a_formula(busy):
    cells = [cell for row in csv.reader(io.StringIO(busy.export("csv").decode(), newline="")) for cell in row]
    assert [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))] == ["-3"]


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_an_open_question_is_copied_but_an_old_export_does_not_ask_it_again(busy, format):
    busy.edit("T003", hold="question", hold_reason="Which linter?\nruff, or none?")
    exported = busy.export(format)
    busy.load(exported, board="copy", claimable=True)
    assert busy.export(format, "copy") == exported and b"Which linter?" in exported
    busy.edit("T003", hold="", hold_reason="")
    busy.load(exported)
    assert busy["T003"].hold == ""
