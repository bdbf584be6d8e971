import re
import subprocess

from dispatcher_project.demo import plan, repository
from tests.ops.helpers import add_card, refusal
from tests.support.instance import Instance, wait_until


def test_the_demo_finishes_its_plan_apart_from_real_data_and_keeps_serving(tmp_path):
    with Instance(tmp_path, "--demo", env={"DATABASE_URL": f"postgres:///real?host={tmp_path}"}) as demo:
        wait_until(lambda: "agents still wait" in demo.output, 160, explain=lambda: demo.output + demo.log)
        admin = demo.admin
        entries = admin.api.get("/api/audit?action=card.completed").json()["results"]
        entries = [entry for entry in entries if entry["board"] in plan.BOARDS]
        assert len(entries) == len(plan.STEPS)
        assert {entry["actor"] for entry in entries} == {f"agent:{name}" for name in plan.AGENTS}
        for step in plan.STEPS:
            taken = re.search(rf"took {step.board}/{step.key} .*\n +why: priority \d; (.*)", demo.output)
            assert all(key in taken[1] for key in step.after)
        assert all(f"hears from {board}: {answer}\n" in demo.output for board, answer in plan.ANSWERS.items())

        def git(*arguments):
            return subprocess.check_output(["git", *arguments], cwd=demo.home / "demo/repository/shop", text=True)

        assert "The repository is built" in demo.output, demo.output
        assert git("show", "dispatcher/shop:tasks.md") == repository.PLAN.replace("[ ]", "[x]")
        assert git("rev-list", "--count", "main..dispatcher/shop") == "6\n"
        assert git("show", "dispatcher/shop:shop/__init__.py") == "__all__ = ['cart', 'tax']\n"
        report = demo.admin.api.get("/api/boards/shop/report").json()
        assert (report["branch"]["check"]["passed"], report["failures"]) == (True, [])
        for event in ("conflict", "The check fails", "Which currency"):
            assert event in demo.output.partition("$ dispatcher run")[2]

        card = add_card(admin, "web")
        wait_until(lambda: f"finished web/{card['id']}" in demo.output)
        del demo.env["DATABASE_URL"]
        assert demo.json("why", card["id"])["reasons"]
    assert [path.name for path in demo.home.iterdir()] == ["demo"]
    assert demo.log == ""


def test_the_demo_erases_no_folder_that_it_did_not_make(tmp_path):
    demo = Instance(tmp_path)
    (theirs := demo.home / "demo" / "postgres").mkdir(parents=True)
    assert "is not the demo's" in refusal(demo, "up", "--demo", *demo.arguments)
    assert theirs.exists()
