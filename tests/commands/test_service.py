"""`dispatcher service`, against a stand-in for systemctl that only notes its calls."""

import json
import plistlib
import shlex
import shutil
import stat
import sys
from pathlib import Path

import pytest

from dispatcher_project.commands.service.managers import Launchd
from tests.commands.laptop import Laptop

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the real launchd would be called.")


@pytest.fixture
def machine(tmp_path, instance):
    made = Laptop(tmp_path / 'a "100%" $ODD place', DISPATCHER_URL=instance.url)
    for name in ("systemctl", "loginctl"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$*" >> "$HOME/{name}-calls"\necho active\n')
        (tmp_path / name).chmod(0o755)
    made.env["PATH"] = f"{tmp_path}:{made.env['PATH']}"
    return made


def test_a_work_line_is_installed_run_shown_and_removed(machine, account):
    token = account.api.post("/api/agents", json={"name": "ada", "boards": ["shop"]}).json()["token"]
    card = account.api.post("/api/cards", json={"board": "shop", "title": "One", "labels": ["claimable"]}).json()
    account.api.patch("/api/dispatcher/config", json={"enabled": True})
    line = ("work", "--once", "--in-place", "--", "sh", "-c", 'echo "$PWD $WANTED $UNWANTED"')
    env = {"DISPATCHER_TOKEN": token, "WANTED": "yes", "UNWANTED": "no", "DISPATCHER_OWNER_TOKEN": account.token}
    shown = machine.run("service", "install", "--name", "ada", "--env", "WANTED", *line, **env).stdout

    [one] = json.loads(machine.run("service", "show", "--json").stdout)
    unit, settings = Path(one["unit"]), Path(one["settings"])
    assert (
        "enable-linger" in shown and "enable dispatcher-ada.service" in (machine.home / "systemctl-calls").read_text()
    )
    assert token not in shown + unit.read_text() and account.token not in settings.read_text()
    assert stat.S_IMODE(settings.stat().st_mode) == 0o600
    assert "already" in machine.run("service", "install", "--name", "ada", *line, status=1, **env).stderr

    start = next(row for row in unit.read_text().splitlines() if row.startswith("ExecStart=")).partition("=")[2]
    machine.shell(
        "env", "-i", "-C", "/", f"HOME={machine.home}", *shlex.split(start.replace("%%", "%").replace("$$", "$"))
    )
    [run] = account.api.get(f"/api/cards/{card['id']}/runs").json()["results"]
    assert run["result"] == f"{machine.repo} yes"

    machine.run("service", "remove", "ada")
    assert not unit.exists() and not settings.exists()


def test_a_service_runs_the_agents_of_dispatcher_toml(machine, account):
    token = account.api.post("/api/agents", json={"name": "ada", "boards": ["shop"]}).json()["token"]
    account.api.post("/api/cards", json={"board": "shop", "title": "One", "labels": ["claimable"]})
    account.api.patch("/api/dispatcher/config", json={"enabled": True})
    machine.commit("dispatcher.toml", '[agents.ada]\ncommand = ["touch", "made"]\n[agents.bob]\ncommand = ["false"]\n')
    line = ("service install", "--no-start", "work", "--once", "--agent", "ada")
    assert "DISPATCHER_TOKEN_ADA is not set" in machine.run(*line[0].split(), *line[1:], status=1).stderr
    machine.run("service", "exec", machine.json(*line, DISPATCHER_TOKEN_ADA=token)["settings"])
    assert "made" in machine.git("ls-tree", "dispatcher/shop")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="It needs systemd's tools.")
def test_systemd_accepts_the_unit(machine, tmp_path):
    unit = json.loads(machine.run("service", "install", "--json", "--no-start", "up", "--port", "8123").stdout)["unit"]
    copy = shutil.copy(unit, tmp_path)
    assert machine.shell("systemd-analyze", "--user", "verify", copy, XDG_RUNTIME_DIR=str(tmp_path)).stderr == ""
    assert not (machine.home / "systemctl-calls").read_text().count("enable")


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        (["work", "--", "true"], 1, "DISPATCHER_TOKEN is not set"),
        (["work", "--", "nonesuch"], 1, "no program"),
        (["work", "--onse", "--", "true"], 2, "--onse"),
        (["status"], 2, "`up` or `work`"),
        (["--name", "../x", "up"], 1, "name takes"),
    ],
)
def test_a_line_that_could_not_run_installs_nothing(line, status, cause, tmp_path):
    machine = Laptop(tmp_path)
    assert cause in machine.run("service", "install", "--no-start", *line, status=status).stderr
    assert list(machine.home.iterdir()) == []


def test_the_launchd_agent_keeps_its_arguments_whole():
    agent = plistlib.loads(Launchd("up").definition(["/a b/python", "<&>"], ""))
    assert (agent["ProgramArguments"], agent["RunAtLoad"]) == (["/a b/python", "<&>"], True)
