from importlib import import_module

from django.db import connection

from boards.models import Card
from tests.plans.test_importing import PLAN

BY_NAME = import_module("boards.importers.migrations.0002_snapshots_by_name").BY_NAME
# What 0.1.0 stored for PLAN: each card's title, body, status, priority, labels, position and wave.
STORED = {
    "T001": ("Lay out the project", "", "done", 0, ["phase:1"], 1, 1),
    "T002": ("Add the schema", "7050039bb62119a1", "todo", 0, ["phase:1", "H"], 2, 2),
    "T003": ("Add the linter", "", "todo", 3, ["phase:1"], 3, 2),
    "T004": ("Build the cart (depends on T002)", "", "todo", 0, ["phase:2", "US1", "blocked-on:T002"], 4, 3),
}


def test_a_plan_that_the_first_release_imported_is_still_merged_three_ways(desk):
    desk.load(PLAN)
    desk.edit("T002", status="done")
    desk.edit("T004", title="Mine")
    by_hand = desk.add(title="Not imported")
    for key, (*said, position, wave) in STORED.items():
        rest = ["", *said, None, "", None, "plan", [position] * 2, [wave] * 2]
        source = {"plan": ["d7d7854725fdacd7", *rest]} | ({"export": ["6cd7", *rest]} if key == "T001" else {})
        Card.objects.filter(pk=desk[key].pk).update(source=source)
    connection.cursor().execute(BY_NAME)

    assert desk["T001"].source["export"]["title"] == "Lay out the project"
    assert Card.objects.get(pk=by_hand.pk).source is None
    assert desk.counts(PLAN) == (0, 0, 4)
    assert desk.counts(PLAN.replace("the linter", "the linters")) == (0, 1, 3)
    assert (desk["T002"].status, desk["T003"].title, desk["T004"].title) == ("done", "Add the linters", "Mine")
