"""`dispatcher run` and the day's commands, as real processes that know only a URL and a token."""

import signal

import pytest

from dispatcher_project.commands.run.agents import read_agents
from dispatcher_project.commands.run.plan_files import uncommitted_plan_files
from dispatcher_project.errors import OperatorError
from harness.repo.repository import Repository
from tests.commands.laptop import PROGRAM, Laptop
from tests.support.waiting import wait_until

PLAN = "- [ ] T001 Lay it out\n- [ ] T002 [P] Add the schema\n- [ ] T003 [P] Add the linter\n- [ ] T004 Build it\n"
RUN = ("run", "tasks.md", "--agents", "2", "--check", "test -f README.md", *PROGRAM)


def test_a_plan_becomes_a_branch_across_a_question_and_other_boards_stay_off(laptop, account):
    account.api.post("/api/agents", json={"name": "bystander", "boards": ["other"]})
    other = account.api.post("/api/cards", json={"board": "other", "title": "Wait", "labels": ["claimable"]}).json()
    (laptop.repo / "tasks.md").write_text(PLAN)
    (laptop.repo / "notes.txt").write_text("mine")

    asked = laptop.run(*RUN, status=1, ASKS="T002").stdout
    assert "2 of 4 cards done" in asked and "Which database?" in asked
    laptop.run("answer", "t002", "PostgreSQL")
    report = laptop.json(*RUN, ASKS="T002")

    assert report["finished"] and [card["key"] for card in report["landed"]] == ["T001", "T003", "T002", "T004"]
    assert account.api.get(f"/api/cards/{other['id']}/runs").json()["results"] == []
    assert len(account.api.get("/api/agents").json()["results"]) == 3
    assert laptop.git("status", "--porcelain") == "?? notes.txt\n?? tasks.md"
    laptop.shell("sh", "-c", report["take"])
    assert (laptop.repo / "tasks.md").read_text() == PLAN.replace("[ ]", "[x]")
    assert laptop.git("ls-files").split() == ["README.md", *(f"T00{n}.txt" for n in range(1, 5)), "tasks.md"]


def test_ctrl_c_keeps_the_work_and_a_second_run_goes_on_from_it(laptop):
    laptop.commit("tasks.md", "- [ ] T001 Lay it out\n")
    first = laptop.start(*RUN, HANGS="T001")
    wait_until((laptop.home / "hanging").exists, 60)
    assert "Another `dispatcher run`" in laptop.run(*RUN, status=1).stderr
    first.send_signal(signal.SIGINT)
    assert "again to go on" in first.communicate(timeout=60)[0]
    assert first.returncode == 130
    laptop.run(*RUN)
    assert laptop.git("show", "dispatcher/my-shop:T001.txt") == "work\nwork"
    assert laptop.json("show", "T001")["attempts"] == 0


def test_nothing_is_imported_while_the_check_fails_or_a_program_is_missing(laptop, account):
    laptop.commit("tasks.md", PLAN)
    failing = laptop.run("run", "tasks.md", "--check", "echo 2 broken; false", *PROGRAM, status=1).stderr
    assert "2 broken\n" in failing and "before any card" in failing
    assert "no program called 'nonesuch'" in laptop.run("run", "tasks.md", "--", "nonesuch", status=1).stderr
    assert account.api.get("/api/boards").json()["results"] == [] and not laptop.git("branch", "--list", "dispatcher/*")


def test_a_plan_that_would_break_the_check_is_not_committed(laptop):
    (laptop.repo / "tasks.md").write_text(PLAN)
    refusal = laptop.run("run", "tasks.md", "--check", "! grep linter *.md", *PROGRAM, status=1).stderr
    assert "With tasks.md committed" in refusal and "Add the linter" in refusal
    assert laptop.git("rev-parse", "dispatcher/my-shop") == laptop.git("rev-parse", "HEAD")


def test_a_day_from_a_laptop(laptop):
    (laptop.repo / "tasks.md").write_text("- [ ] T001 Add the schema\n")
    assert laptop.json("import_cards", "tasks.md", "--board", "shop", "--claimable")["created"] == 1
    laptop.run("board", "edit", "shop", "review=true")
    token = laptop.json("add_agent", "ada", "--board", "shop")["token"]
    laptop.run("dispatch", "--enable")
    watching = laptop.start("logs", "T001", "--follow")
    agent = laptop.start("work", *PROGRAM, DISPATCHER_TOKEN=token, DISPATCHER_OWNER_TOKEN="", ASKS="T001")

    def reaches(status, hold=None):
        wait_until(lambda: [(card["status"], card["hold"]) for card in laptop.json("list")] == [(status, hold)], 60)

    try:
        assert "Working on T001" in watching.communicate(timeout=60)[0]
        reaches("todo", "question")
        assert "Which database?" in laptop.run("status").stdout
        laptop.run("answer", "T001", "-", input="PostgreSQL")
        reaches("in_review")
        assert "+work" in laptop.run("show", "T001", "--diff").stdout
        laptop.run("reject", "T001", "Add an index.")
        reaches("in_review")
        assert laptop.json("approve", "T001")["status"] == "done"
    finally:
        agent.terminate()
        agent.communicate()
    assert laptop.git("show", "dispatcher/shop:T001.txt") == "work\nwork"
    report = laptop.run("report").stdout
    assert "shop: 1 of 1 card done." in report and "git merge dispatcher/shop" in report
    assert laptop.git("rev-parse", "--short=8", "dispatcher/shop") in report


@pytest.mark.parametrize(
    ("text", "command", "expected"),
    [
        ("claude:2,codex:1", (), ["claude-1", "claude-2", "codex-1"]),
        (" Claude-Code , codex: 1,claude,", (), ["claude-1", "claude-2", "codex-1"]),
        ("2", ("make",), ["agent-1", "agent-2"]),
        (None, ("make",), ["agent-1"]),
    ],
)
def test_agents_as_people_type_them(text, command, expected):
    assert [agent.suffix for agent in read_agents(text, command)] == expected


@pytest.mark.parametrize(
    ("text", "command", "cause"),
    [
        (None, (), "Say who"),
        ("2", (), "Say who"),
        ("claude", ("make",), "Say who"),
        ("claud", (), "no client called"),
        ("claude:two", (), "CLIENT:NUMBER"),
        ("claude:0", (), "from 1 to"),
        ("9999999999", ("make",), "from 1 to"),
    ],
)
def test_bad_agents_are_refused(text, command, cause):
    with pytest.raises(OperatorError, match=cause):
        read_agents(text, command)


def test_only_the_plans_own_files_are_brought_along(tmp_path):
    folder = Laptop(tmp_path).repo
    ours = ["docs/design.md", "specs/1/contracts/api.yaml", "specs/1/spec.md", "specs/1/tasks.md"]
    for name in [*ours, "design.md", "diary.md", ".env", "src/app.py", "specs/1/try.py", "specs/2/spec.md"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("- [ ] Follow docs/design.md in src/app.py, with .env")
    repo, plan = Repository.find(folder), folder / "specs/1/tasks.md"
    assert uncommitted_plan_files(repo, plan, "markdown") == ours
    assert uncommitted_plan_files(repo, plan, "jira") == []
