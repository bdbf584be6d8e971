"""Data that version 0.1.0 wrote while agents were at work on an imported plan."""

import json

from tests.plans.released.make import BACKUP, CLAIMS, PLAN
from tests.support.instance import Instance


def test_the_plan_is_imported_again_with_no_card_doubled_reopened_or_brought_back(tmp_path):
    instance, plan = Instance(tmp_path), tmp_path / "tasks.md"
    instance.run("restore", BACKUP)

    def load(text):
        plan.write_text(text)
        return instance.json("import_cards", plan, "--board", "shop", "--claimable")

    with instance:
        claims = json.loads(CLAIMS.read_text())
        agent = instance.client(claims["T002"]["token"])

        def cards():
            return {card["key"]: card for card in agent.get("/api/cards").json()["results"]}

        ids = {key: card["id"] for key, card in cards().items()}
        summary = load(PLAN)
        assert (summary["created"], summary["updated"], summary["held"]) == (0, 0, 0)
        assert "Deleted here, and so left out: T004." in " ".join(summary["warnings"])
        assert {key: card["id"] for key, card in cards().items()} == ids

        for claim in claims.values():
            done = instance.client(claim["token"]).post(
                f"/api/cards/{claim['card']}/complete", json={"run": claim["run"]}
            )
            done.raise_for_status()
        # The T007 that was deleted had been made by hand, so it does not stand for this one.
        assert load(PLAN + "- [ ] T007 Ship\n")["created"] == 1
        statuses = {key: card["status"] for key, card in cards().items()}
        finished = {"T001": "done", "T002": "done", "T003": "done", "T005": "cancelled"}
        assert statuses == finished | {"T006": "todo", "T007": "todo"}
        assert cards()["T006"]["title"] == "Build the basket"
