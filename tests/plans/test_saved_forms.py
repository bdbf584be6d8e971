"""A file gives the same cards however an editor or a spreadsheet has saved it."""

import csv
import io
import json
import os
from pathlib import Path

import pytest

from tests.plans.reading import json_lines
from tests.plans.test_importing import PLAN
from tests.plans.test_trackers import JIRA, bead

# Public plans are not ours to ship. Where a folder of them is at hand, they are checked too.
SAMPLES = Path(os.environ.get("PLAN_SAMPLES", Path(__file__).parents[3] / "shared" / "samples"))
LISTED = json.loads((SAMPLES / "expected.json").read_text("utf-8")) if (SAMPLES / "expected.json").exists() else []
# The id T028' is a task of its own here, and the range T029–T034 is one card.
OUR_READING = {"speckit/alfredoperez__speckit-companion.md": 52}

OWN = {
    "tasks.md": PLAN,
    "jira.csv": JIRA,
    "own.csv": 'key,title,labels,blocked_on,body\nA,Résumé,"a,b",,"Two\nlines; one cell"\nB,Two,,A,\n',
    "issues.jsonl": json_lines(bead("b-1"), bead("b-2", ("blocks", "b-1"))),
    "tasks.json": json.dumps({"tasks": [{"id": 1, "title": "One"}]}, indent=2),
}


def saved_forms(name, text):
    yield "\ufeff" + text
    yield text.replace("\n", "\r\n")
    yield f"\n\n{text}\n\n"
    if name.endswith(".jsonl"):
        yield text.replace("\n", "\n\n")
    if name.endswith(".csv"):
        header, *rows = csv.reader(io.StringIO(text))
        blank = [""] * len(header)
        yield table([header, *rows], ";")
        yield table([header, *rows], "\t")
        yield table([[cell.swapcase() for cell in header], *rows])
        yield table([header, [], rows[0], blank, header, *rows[1:], blank])
        yield table([["Summary", *blank[1:]], ["Exported today, by us"], [], header, *rows], ";")
        yield "sep=;\n" + table([header, *rows], ";")


def table(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    return out.getvalue()


def check_every_form(desk, name, text):
    first = desk.load(text.encode())
    for form in (text, *saved_forms(name, text)):
        again = desk.load(form.encode())
        assert (again["created"], again["updated"], again["unchanged"]) == (0, 0, first["created"]), form[:200]
        assert (again["format"], again["dependencies"]) == (first["format"], first["dependencies"])
    return first


@pytest.mark.parametrize("name", OWN)
def test_every_saved_form_of_a_file_gives_the_same_cards(desk, name):
    assert check_every_form(desk, name, OWN[name])["created"] == len(desk.cards()) > 0


@pytest.mark.parametrize("sample", LISTED, ids=lambda sample: sample["file"])
def test_a_public_sample_imports_with_its_expected_counts(desk, sample):
    name = sample["file"]
    summary = check_every_form(desk, name, (SAMPLES / name).read_text("utf-8"))
    cards = desk.cards()
    assert len(cards) == OUR_READING.get(name, sample["cards"])
    assert sum(card.status == "done" for card in cards) == sample["done"]
    assert {sample["first_key"], sample["last_key"]} <= {card.key for card in cards}
    assert sample["explicit_dependencies"] in (None, summary["dependencies"])
    for order in ("sequential", "plan"):
        desk.load((SAMPLES / name).read_bytes(), board=order, order=order)
    desk.load(desk.export("csv"), board="copy")
    assert desk.export(board="copy") == desk.export()
