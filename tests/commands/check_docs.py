"""Pastes each page's shell blocks, in order, into one bash, with the real coding clients and a scripted model."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from dispatcher_project.home import Home
from dispatcher_project.servers.programs import cache_folder
from tests.clients.model import Model, require
from tests.clients.steps import Write, done
from tests.commands.laptop import Laptop
from tests.commands.manual import PAGES, blocks_of
from tests.support.instance import DISPATCHER, ROOT, Instance, free_port

#: These pages start with nothing running. The others have a server, a URL and a token.
WITHOUT_A_SERVER = ("quickstart.md", "operations.md", "run.md")
#: Lines that cannot run here, each with the reason or with what runs them instead.
ELSEWHERE = {
    r"bin/start|uv tool|pipx|.*pip install|python3 -m venv": "tests/ops/check_packages.py, and .ci/run for the clone's",
    r".*bin/(test|bench)|\.venv/bin/python -m tests": "they are the tests and the benchmarks",
    r"docker ": "it needs Docker's daemon",
    r"dispatcher (check --deploy|add_owner admin|serve)": "tests/ops/test_deployment.py",
}
PLAN = """\
## Phase 1: Setup
- [ ] T001 Lay out the project
- [ ] T002 [P] [US1] Add the schema
- [ ] T003 [P] Add the linter
## Phase 2: Cart
- [ ] T004 [US1] Build the cart
"""
# A person would stop `up` and `work` with Ctrl-C, having seen them start.
SHELL = """
dispatcher() {{
    case $1 in
        up) {python} -P -m tests.commands.check_docs "${{@:2}}" ;;
        work) {dispatcher} work --idle-exit 1 "${{@:2}}" ;;
        *) {dispatcher} "$@" ;;
    esac
}}
"""


def script_of(page):
    lines = [line for block in blocks_of(page) for line in block.replace("\\\n", "").splitlines()]
    return "\n".join(line for line in lines if not re.match("|".join(ELSEWHERE), line))


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=lambda page: page.name)
def test_a_page_runs_as_pasted(page, instance, tmp_path):
    require("claude", "codex", "npm", "curl", "jq")
    script, laptop = script_of(page), Laptop(tmp_path, repo="shop")
    furnish(laptop, tmp_path / "bin")
    with Model(lambda call: [Write(f"{free_port()}.txt", "Done.\n"), done()]) as model:
        laptop.env = model.environment(laptop.home)
        laptop.env |= {"PATH": f"{tmp_path / 'bin'}:{laptop.env['PATH']}", "PYTHONPATH": str(ROOT), "no_proxy": "*"}
        laptop.env |= {"DISPATCHER_CACHE": str(cache_folder())}
        if page.name not in WITHOUT_A_SERVER:
            laptop.env |= prepare_account(instance, script)
            script = script.replace("http://127.0.0.1:8000", instance.url)
            script = script.replace("dsa_...", laptop.env["DISPATCHER_TOKEN"])
        prelude = SHELL.format(python=shlex.quote(sys.executable), dispatcher=shlex.join(DISPATCHER))
        laptop.shell("bash", "-exo", "pipefail", "-c", prelude + script)


def furnish(laptop, programs):
    """What the pages take for granted: a plan, a project with tests, and the reader's own programs."""
    laptop.commit("tasks.md", PLAN)
    laptop.commit("package.json", '{"name": "shop", "scripts": {"test": "true"}}')
    laptop.commit("Makefile", "test:\n\ttrue\n")
    laptop.commit("board.json", '[{"id": "A", "title": "Try it", "status": "Icebox"}]')
    programs.mkdir()
    for file in (laptop.repo / "agent.sh", programs / "systemctl", programs / "loginctl"):
        file.write_text("#!/bin/sh\ntrue\n")
        file.chmod(0o755)
    for name in ("web", "shop"):
        (laptop.home / "code" / name).mkdir(parents=True)


def prepare_account(instance, script):
    owner = instance.new_owner(admin=True)
    boards = ["app", "web", *["shop"] * ("import_cards" not in script)]
    agent = owner.api.post("/api/agents", json={"name": "reader", "boards": boards}).json()
    owner.api.post("/api/cards", json={"board": "app", "title": "Say hello", "labels": ["claimable"]})
    owner.api.patch("/api/dispatcher/config", json={"enabled": True})
    tokens = dict.fromkeys(("DISPATCHER_OWNER_TOKEN", "OWNER_TOKEN", "ADMIN_TOKEN", "TOKEN"), owner.token)
    return {**tokens, "DISPATCHER_URL": instance.url, "DISPATCHER_TOKEN": agent["token"]}


if __name__ == "__main__":
    with Instance(Path.home() / "up", *sys.argv[1:], env={"DISPATCHER_HOME": str(Home.chosen().path)}):
        pass
