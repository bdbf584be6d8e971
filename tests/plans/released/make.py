"""`python -m tests.plans.released.make CHECKOUT` has that release save a plan in mid-run, for later ones to open."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.instance import Instance

PLAN = """# Shop

## Phase 1: Setup
- [ ] T001 Lay out the project
- [ ] T002 [P] Add the schema
- [ ] T003 [P] Add the linter
- [ ] T004 [P] Add a logo
- [~] T005 [P] Add a mascot

## Phase 2: Cart
- [ ] T006 Build the cart (depends on T002)
"""
BACKUP, CLAIMS = Path(__file__).with_name("0.1.0.zip"), Path(__file__).with_name("0.1.0.json")


def work(instance):
    """Leaves T001 done, T002 and T003 claimed, T004 deleted and T006 renamed. Returns the claims, with their tokens."""
    api = instance.admin.api

    def call(client, method, path, **body):
        answer = client.request(method, f"/api/{path}", json=body or None).raise_for_status()
        return answer.json() if answer.content else None

    api.post("/api/boards/shop/import", files={"file": PLAN.encode()}, data={"claimable": True}).raise_for_status()
    ids = {card["key"]: card["id"] for card in call(api, "GET", "cards")["results"]}
    call(api, "DELETE", f"cards/{ids['T004']}")
    call(api, "PATCH", f"cards/{ids['T006']}", title="Build the basket")
    call(api, "DELETE", f"cards/{call(api, 'POST', 'cards', board='shop', key='T007', title='Ship')['id']}")
    claims = {}
    for key in ("T001", "T002", "T003"):
        token = call(api, "POST", "agents", name=f"agent-{key}")["token"]
        call(api, "POST", "grants", agent=f"agent-{key}", board="shop")
        run = call(agent := instance.client(token), "POST", f"cards/{ids[key]}/claim")["run"]
        if key == "T001":
            call(agent, "POST", f"cards/{ids[key]}/complete", run=run)
        else:
            claims[key] = {"token": token, "card": ids[key], "run": run}
    return claims


if __name__ == "__main__":
    checkout = str(Path(sys.argv[1]).resolve())
    program, env = [sys.executable, f"{checkout}/manage.py"], {"PYTHONPATH": checkout}
    with TemporaryDirectory() as folder, Instance(folder, program=program, env=env) as released:
        CLAIMS.write_text(json.dumps(work(released), indent=2) + "\n")
        # From another data folder, so that the file holds no secret key.
        outside = Instance(Path(folder, "outside"), program=program, env=env | {"DATABASE_URL": released.database_url})
        outside.run("backup", BACKUP, "--overwrite")
