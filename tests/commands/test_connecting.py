"""Which server a command reaches, and with what."""

import json
import socket
import stat
import sys

import pytest
from psycopg.conninfo import make_conninfo

from tests.commands.laptop import Laptop
from tests.support.instance import ROOT


def test_a_laptop_the_servers_machine_and_a_bare_database_print_the_same(laptop, account, tmp_path):
    instance = account.instance
    laptop.run("add_agent", "ada", "--board", "shop")
    account.run("add", "Résumé", "--board", "shop", "--key", "T1")
    bare = {"DATABASE_URL": instance.database_url, "REDIS_URL": instance.redis_url, "SECRET_KEY": "any"}
    container = Laptop(tmp_path / "container", **bare)
    for command, *arguments in (["show", "T1"], ["export_cards", "--board", "shop"]):
        remote = laptop.run(command, *arguments).stdout
        assert "Résumé" in remote
        assert account.run(command, *arguments).stdout == remote
        assert container.run(command, "--owner", account.username, *arguments).stdout == remote


def test_the_quick_commands_load_neither_django_nor_rich(laptop):
    laptop.run("board", "add", "shop")
    laptop.run("add", "One", "--board", "shop", "--key", "T1")
    for arguments in (["status"], ["list"], ["why", "T1"]):
        imports = laptop.shell(sys.executable, "-X", "importtime", ROOT / "manage.py", *arguments).stderr
        loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert "click" in loaded and not loaded & {"django", "rich", "httpx2", "asyncio", "psutil"}


def test_login_saves_a_private_token_that_goes_to_no_other_server(tmp_path, account):
    laptop, url = Laptop(tmp_path), account.instance.url
    assert "Nothing is running" in laptop.run("status", status=1).stderr
    assert "unknown" in laptop.run("login", url, input="dso_wrong", status=1).stderr
    laptop.run("login", f"{url}/admin/", input=f"{account.token}\n")
    saved = laptop.home / ".local/share/dispatcher/login.json"
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert laptop.json("list") == []
    assert "not logged in" in laptop.run("list", status=1, DISPATCHER_URL="https://elsewhere.invalid").stderr
    laptop.run("logout")
    assert not saved.exists()


def test_a_killed_instances_key_is_not_sent_to_whoever_has_its_port_now(tmp_path):
    laptop = Laptop(tmp_path, DISPATCHER_HOME=str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as newcomer:
        url = f"http://127.0.0.1:{newcomer.getsockname()[1]}"
        environment = {"DISPATCHER_LOCAL_URL": url, "DISPATCHER_OPERATOR_KEY": "key", "DATABASE_URL": "postgres:///x"}
        (tmp_path / "running.json").write_text(json.dumps({"environment": environment}))
        (tmp_path / "lock").touch()
        assert "Nothing is running" in laptop.run("status", status=1).stderr
        newcomer.setblocking(False)
        with pytest.raises(BlockingIOError):
            newcomer.accept()


def test_a_repo_on_a_laptop_is_linked_without_the_server_learning_its_path(laptop, account):
    laptop.run("board", "add", "web")
    assert laptop.json("link", ".", "--board", "web")["state"] == "installed"
    entry = json.loads((laptop.repo / ".mcp.json").read_text())["mcpServers"]["dispatch"]
    assert account.api.get(f"{entry['url']}/pending").status_code == 200
    assert account.api.get("/api/boards/web/bus").json()["repos"] == []
    account.api.post("/api/boards/web/bus-token")
    assert laptop.json("link", ".", "--board", "web", "--check")["state"] == "stale"


def test_a_projects_own_database_is_not_taken_for_dispatchers(tmp_path, instance):
    for url in (make_conninfo(instance.database_url, dbname="template1"), "mysql://shop@localhost/shop"):
        complaint = Laptop(tmp_path / url[:5], DATABASE_URL=url).run("list", status=1).stderr
        assert "so it is ignored" in complaint and "Nothing is running" in complaint
