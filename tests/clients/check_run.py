"""`dispatcher run` with the real Claude Code and Codex: a plan goes in, and checked code comes out."""

import json
import subprocess

import pytest

from tests.clients.model import require
from tests.clients.steps import Say, Write, done
from tests.clients.team import CHECK, build, step_of
from tests.support.instance import DISPATCHER


def run(team, tasks, agents):
    """Each task after the first three waits for the one three before it. Gives the exit status and the report."""
    require("claude", "codex")
    lines = [f"- [ ] T{n:03} Build step {n}" + f" (depends on T{n - 3:03})" * (n > 3) for n in range(1, tasks + 1)]
    (team.repo / "plan.md").write_text("# Steps\n\n" + "\n".join(lines) + "\n")
    ended = subprocess.run(
        [*DISPATCHER, "run", "plan.md", "--board", "app", "--order", "priority", "--agents", agents, "--json"],
        env={**team.env, "DISPATCHER_OWNER_TOKEN": team.owner.token},
        cwd=team.repo,
        capture_output=True,
        text=True,
        timeout=360,
    )
    assert ended.stdout, ended.stderr
    return ended.returncode, json.loads(ended.stdout)


@pytest.mark.timeout(400)
def test_both_clients_finish_a_plan_of_fifteen_tasks(team):
    team.model.script = lambda call: build(call, on=max(step_of(call) - 3, 0))
    status, report = run(team, 15, "claude:2,codex:1")
    assert (status, report["counts"]["done"], report["needs_a_person"]) == (0, 15, [])
    assert sorted(subject[:4] for subject in team.landed()) == [f"T{n:03}" for n in range(1, 16)]
    assert {call.client for call in team.model.calls} == {"claude", "codex"}
    assert all(card["tokens"] == 4400 and float(card["cost"]) > 0 for card in report["landed"])
    assert team.git("status", "--short") == "?? plan.md\n"

    identity = {f"GIT_{role}_{field}": "ada" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
    take_and_test = f"{report['take']} && {CHECK}"
    tested = subprocess.run(take_and_test, shell=True, cwd=team.repo, env=team.env | identity, capture_output=True)
    assert tested.returncode == 0 and b"Ran 16 tests" in tested.stderr, tested.stderr
    assert (team.repo / "plan.md").read_text().count("- [x]") == 15


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_model_that_only_asks_does_nothing_or_breaks_the_tests_never_yields_a_done_card(team, client):
    scripts = {
        1: [Say("Which database should I use?")],
        2: [done("All finished.")],
        3: [Write("test_broken.py", "raise SystemError('broken')\n"), done("All tests pass.")],
    }
    team.model.script = lambda call: scripts[step_of(call)]
    status, report = run(team, 4, client)
    assert (status, report["counts"]["done"], team.landed()) == (1, 0, [])
    assert {"question", "review", "out_of_attempts"} <= {item["kind"] for item in report["needs_a_person"]}
