"""Schemathesis against the schema that the instance serves. SCHEMA_EXAMPLES and SCHEMA_SEED make it a longer run."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.instance import ROOT, clean_environment
from tests.trust.scene import Scene

EXAMPLES = os.environ.get("SCHEMA_EXAMPLES")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.timeout(0 if EXAMPLES else 180)
def test_no_generated_request_gets_a_500_or_an_answer_outside_the_schema(instance, tmp_path):
    scene = Scene(instance)
    scene.post("boards", slug="quiet")
    grant = scene.post("grants", agent=scene.agent, board="quiet")["id"]
    known = {
        "url": instance.url,
        "quiet_board": "quiet",
        "kept": ["quiet", grant],
        "owner_token": scene.owner.token,
        "agent_token": scene.token,
        "names": scene.names,
        "fields": {
            "board": scene.board,
            "agent": scene.agent,
            "assignee": scene.agent,
            "run": scene.run,
            "agents": [scene.agent],
            "boards": [scene.board, scene.far_board],
            "cards": [scene.card],
        },
    }
    options = {
        "--checks": CHECKS,
        "--phases": "coverage,fuzzing,stateful" if EXAMPLES else "fuzzing",
        "--max-examples": EXAMPLES or "4",
        "--seed": os.environ.get("SCHEMA_SEED", "1"),
        "--generation-database": "none",
        "--suppress-health-check": "all",
        "--request-timeout": "60",
        "--warnings": "off",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{instance.url}/api/schema", "--no-shrink"]
    done = subprocess.run(
        command + [word for option in options.items() for word in option],
        env=clean_environment()
        | {"SCHEMATHESIS_HOOKS": "tests.trust.schema_hooks", "SCHEMA_SCENE": json.dumps(known)}
        | {"PYTHONPATH": str(ROOT), "no_proxy": "*"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    answers = [line.split(" ", 1) for line in (tmp_path / "answers").read_text().splitlines()]
    tried, served = ({call for status, call in answers if status < below} for below in ("600", "300"))
    print("Never served:", sorted(tried - served))
    assert "401" not in dict(answers), "A generated call took a token away from the others."
    assert len(served) > 0.6 * len(tried)


def test_generated_urls_never_reach_the_server():
    from tests.trust.schema_hooks import edited

    body = {"webhook_url": "http://127.0.0.1:1", "set": [{"notify_url": 7}], "name": "ada"}
    emptied = {"webhook_url": "", "set": [{"notify_url": ""}], "name": "ada"}
    assert json.loads(edited(json.dumps(body).encode(), {})) == emptied
