"""A file gives the same cards however an editor or a spreadsheet has saved it."""

import csv
import io
import json
import os
import secrets
from pathlib import Path

import pytest

from tests.plans.reading import json_lines
from tests.plans.test_importing import PLAN
from tests.plans.test_trackers import JIRA, bead

# Public plans are not ours to ship. PLAN_SAMPLES may name a folder of them, with their counts in expected.json.
SAMPLES = os.environ.get("PLAN_SAMPLES")
LISTED = json.loads(Path(SAMPLES, "expected.json").read_text("utf-8")) if SAMPLES else []
# The id T028' is a task of its own here, and the range T029-T034 is one card.
OUR_READING = {"speckit/alfredoperez__speckit-companion.md": 52}

TRELLO = {
    "lists": [{"id": "a", "name": "To do"}, {"id": "b", "name": "Done"}],
    "cards": [{"idShort": 1, "name": "One", "idList": "a"}, {"idShort": 2, "name": "Two", "idList": "b"}],
}
# Each with its format, cards and dependencies.
OWN = {
    "speckit.md": (PLAN, "speckit", 4, 1),
    "kiro.md": ("- [ ] 1. One\n  - [x] 1.1 Part\n    - _Requirements: 2.1_\n- [-] 2. Two\n", "kiro", 3, 0),
    "openspec.md": ("## 1. Model\n- [x] 1.1 One\n## 2. Views\n- [ ] 2.1 Two\n", "openspec", 2, 0),
    "list.md": ("- [ ] Paint\n  - [ ] Buy paint\n", "markdown", 2, 0),
    "jira.csv": (JIRA, "jira", 4, 2),
    "linear.csv": ("ID,Team,Title,Priority,Parent issue\nL-1,Web,One,High\nL-2,Web,Two,Low,L-1\n", "linear", 2, 0),
    "own.csv": ('key,title,labels,blocked_on,body\nA,Résumé,"a,b",,"Two\nlines; one cell"\nB,Two,,A,\n', "csv", 2, 1),
    "own.jsonl": (json_lines({"key": "A", "title": "One"}, {"title": "Two", "blocked_on": ["A"]}), "jsonl", 2, 1),
    "beads.jsonl": (json_lines(bead("b-1"), bead("b-2", ("blocks", "b-1"))), "beads", 2, 1),
    "tasks.json": (json.dumps({"tasks": [{"id": 1, "title": "One"}]}, indent=2), "taskmaster", 1, 0),
    "github.json": (json.dumps([{"number": 7, "title": "One"}], indent=2), "github", 1, 0),
    "trello.json": (json.dumps(TRELLO, indent=2), "trello", 2, 0),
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


def check_every_form(remote, name, text):
    """Each form makes the same board, and changes nothing on the first one."""
    board = f"b{secrets.token_hex(4)}"
    first = remote.load(board, text)
    for number, form in enumerate((text, *saved_forms(name, text))):
        again = remote.load(board, form)
        assert (again["created"], again["updated"], again["unchanged"]) == (0, 0, first["created"]), form[:200]
        assert (again["format"], again["dependencies"]) == (first["format"], first["dependencies"])
        remote.load(f"{board}-{number}", form)
        assert remote.export(f"{board}-{number}") == remote.export(board), form[:200]
    return first


@pytest.mark.parametrize("name", OWN)
def test_every_saved_form_of_a_file_gives_the_same_cards(remote, name):
    text, *expected = OWN[name]
    summary = check_every_form(remote, name, text)
    assert [summary["format"], summary["created"], summary["dependencies"]] == expected


@pytest.mark.parametrize("sample", LISTED, ids=lambda sample: sample["file"])
def test_a_public_sample_imports_with_its_expected_counts(remote, sample):
    name = sample["file"]
    text = Path(SAMPLES, name).read_text("utf-8")
    summary = check_every_form(remote, name, text)
    board = summary["board"]
    cards = [json.loads(line) for line in remote.export(board).splitlines()]
    assert len(cards) == OUR_READING.get(name, sample["cards"])
    assert sum(card["status"] == "done" for card in cards) == sample["done"]
    assert {sample["first_key"], sample["last_key"]} <= {card["key"] for card in cards}
    assert sample["explicit_dependencies"] in (None, summary["dependencies"])
    for order in ("sequential", "plan"):
        assert remote.load(f"{board}-{order}", text, order=order)["created"] == len(cards)
    remote.load(f"{board}-copy", remote.export(board, "csv"))
    assert remote.export(f"{board}-copy") == remote.export(board)
