"""`dispatcher run` in its slower cases: with nothing running, in two like-named repos, and outside git."""

import json
import shutil

import psutil

from dispatcher_project.processes import living
from dispatcher_project.servers.programs import cache_folder
from tests.commands.laptop import PROGRAM, Laptop
from tests.support.waiting import wait_until


def test_the_last_run_stops_the_instance_that_the_first_started(tmp_path):
    cache = {"DISPATCHER_CACHE": str(cache_folder())}
    data = tmp_path / "data"
    first, second = (Laptop(tmp_path / name, name, DISPATCHER_HOME=str(data), **cache) for name in ("one", "two"))
    for laptop in (first, second):
        laptop.commit("tasks.md", "- [ ] T001 Lay it out\n")
    runs = []
    for laptop in (first, second):
        runs.append(laptop.start("run", "tasks.md", *PROGRAM, HANGS="T001"))
        wait_until((laptop.home / "hanging").exists, 120)
    up = psutil.Process(json.loads((data / "running.json").read_text())["pid"])

    runs[0].terminate()
    said = runs[0].communicate(timeout=60)[1]
    assert "credentials" in said and "dso_" not in said + (data / "up.log").read_text()
    assert [agent["state"] for agent in second.json("status")["agents"]][1] == "working"
    runs[1].terminate()
    runs[1].communicate(timeout=60)
    assert not (data / "running.json").exists()
    wait_until(lambda: not living(up.pid))

    assert "Nothing is running" in first.run("status", status=1).stderr
    [notice] = first.run("comment", "T001", "Go on.", "--board", "one").stderr.splitlines()
    assert "Dispatcher is stopped" in notice
    assert first.json("show", "T001", "--board", "one")["comments"][0]["body"] == "Go on."
    assert not (data / "running.json").exists()


def test_a_repo_of_the_same_name_never_inherits_done_cards(laptop, tmp_path):
    twin = Laptop(tmp_path / "twin", DISPATCHER_URL=laptop.env["DISPATCHER_URL"])
    twin.env["DISPATCHER_OWNER_TOKEN"] = laptop.env["DISPATCHER_OWNER_TOKEN"]
    for machine in (laptop, twin):
        machine.commit("tasks.md", "- [ ] T001 Lay it out\n")
    run = ("run", "tasks.md", *PROGRAM)
    assert [machine.json(*run)["board"] for machine in (laptop, twin)] == ["my-shop", "my-shop-2"]
    assert twin.git("show", "dispatcher/my-shop-2:T001.txt") == "work"
    assert "this repo lacks" in twin.run("run", "--board", "my-shop", *run[1:], status=1).stderr


def test_outside_git_cards_work_in_the_folder_once_each(laptop):
    shutil.rmtree(laptop.repo / ".git")
    (laptop.repo / "tasks.md").write_text("- [ ] T001 Lay it out\n")
    run = ("run", "tasks.md", "--check", "test ! -f broken", *PROGRAM)
    assert laptop.json(*run)["finished"] and (laptop.repo / "T001.txt").read_text() == "work\n"
    assert laptop.json(*run)["board"] == "my-shop" and (laptop.repo / "T001.txt").read_text() == "work\n"
    (laptop.repo / "broken").touch()
    assert "fails" in laptop.run(*run, status=1).stderr


def test_a_run_outlasts_a_retry_and_names_a_card_that_was_set_aside(laptop):
    laptop.commit("tasks.md", "- [ ] T001 Lay it out\n")
    laptop.run("config", "retry_seconds=3")
    laptop.run("board", "add", "shop")
    laptop.run("add", "Some day", "--board", "shop", "--key", "idea", "--draft")
    fails_once = "test -f ~/tried || { touch ~/tried; exit 1; }; touch made"
    ended = laptop.run(
        "run", "tasks.md", "--board", "shop", "--same-plan", "--", "sh", "-c", fails_once, status=1
    ).stdout
    assert "1 of 2 cards done" in ended and "Failed attempts (1)" in ended
    assert "idea  Some day\n    " in ended and "claimable" in ended


def test_the_options_reach_the_harnesses_and_an_absent_remote_is_waited_for(laptop, tmp_path):
    laptop.git("init", "--bare", remote := str(tmp_path / "remote.git"))
    laptop.git("remote", "add", "origin", remote)
    laptop.run("config", "retry_seconds=1")
    (laptop.repo / "tasks.md").write_text("- [ ] T001 Lay it out\n")
    hangs_once = f"test -f ~/tried || {{ touch ~/tried; sleep 60; }}; cp installed made; mv {remote} ~/away"
    options = ("--remote", "origin", "--setup", "echo ready > installed", "--budget", "2.5", "--timeout", "2")
    run = laptop.start("run", "tasks.md", *options, "--", "sh", "-c", hangs_once)
    wait_until(lambda: "agent_blocked" in [item["kind"] for item in laptop.json("status")["needs_a_person"]], 60)
    (laptop.home / "away").rename(remote)
    said = run.communicate(timeout=90)[1]
    assert run.returncode == 0 and "timed out after 2 s" in said and "will not see" not in said, said
    assert laptop.git("-C", remote, "ls-tree", "--name-only", "dispatcher/my-shop").split() == [
        *("README.md", "made", "tasks.md")
    ]
    assert float(laptop.json("agent edit", "my-shop-agent-1")["max_cost_per_day"]) == 2.5
