"""These tests share one instance. Each leaves it running."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import psutil
import pytest

from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home
from dispatcher_project.processes import living
from dispatcher_project.running.ports import listen
from tests.ops.helpers import add_card, ask, new_agent, refusal
from tests.support.instance import Instance, free_port, wait_until


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    closed = tmp_path_factory.mktemp("up")
    closed.chmod(0o700)
    # The path is too long for a socket, and PostgreSQL's account cannot enter it.
    instance = Instance(closed / ("it's a löng näme " * 8), env={"CELERY_BROKER_URL": "memory://"}, from_nothing=True)
    (instance.folder / "harness.py").write_text("raise SystemExit('The working directory is not ours to import.')")
    with instance:
        yield instance


def family(instance):
    return psutil.Process(instance.process.pid).children(recursive=True)


def assert_a_worker_assigns(instance):
    """The agent never calls, so only a pass on a worker can give it the card."""
    admin = instance.admin
    card = add_card(admin, new_agent(admin).board)
    wait_until(lambda: admin.api.get(f"/api/cards/{card['id']}").json()["assignee"], explain=lambda: instance.log)


def test_the_printed_password_signs_in(up):
    browser = up.client()
    browser.get("/admin/login/")
    form = {"username": "admin", "password": up.admin.password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    assert browser.post("/admin/login/", data=form).status_code == 302
    assert f"{up.url}/admin/" in up.output


def test_flower_needs_the_printed_login_and_sees_every_worker(up):
    url = f"{up.flower_url}/api/workers?refresh=1"
    assert ":".join(up.flower_login) in up.output
    with httpx2.Client(trust_env=False, timeout=30) as client:
        assert client.get(url).status_code == client.get(url, auth=("admin", "admin")).status_code == 401
        wait_until(lambda: len(client.get(url, auth=up.flower_login).json()) == 2)


def test_secrets_and_sockets_are_this_users_alone(up):
    modes = {
        name: (up.home / name).stat().st_mode & 0o777 for name in ("secret_key", "flower_password", "running.json")
    }
    assert set(modes.values()) == {0o600}
    assert {path.stat().st_mode & 0o777 for path in (up.home, Path(Home(up.home).running()["sockets"]))} == {0o700}


def test_it_listens_on_loopback_only(up):
    processes = [psutil.Process(pid) for pid in up.pids.values()]
    listening = {tuple(each.laddr) for one in processes for each in one.net_connections() if each.status == "LISTEN"}
    assert listening == {("127.0.0.1", up.port), ("127.0.0.1", up.flower_port)}


def test_a_second_start_on_the_same_data_is_refused(up):
    before = up.pids
    assert "already running" in refusal(up, "up", "--port", free_port(), "--flower-port", free_port())
    assert up.pids == before


@pytest.mark.parametrize(("busy", "free"), [("--port", "--flower-port"), ("--flower-port", "--port")])
def test_a_busy_port_is_named_with_its_option(tmp_path, busy, free):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = refusal(Instance(tmp_path), "up", busy, port, free, free_port())
    assert f"Port {port} is already in use. Choose another with {busy}." in line


def test_a_host_that_is_not_known_is_refused_with_the_reason(monkeypatch):
    def bind(*_):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket.socket, "bind", bind)
    with pytest.raises(OperatorError, match=r"Cannot listen on typo port 80: Name or service not known\.$"):
        listen("typo", 80, "--port")


@pytest.mark.parametrize("names", [("postgres", "redis"), ("web-1", "worker", "jobs", "flower")])
def test_dead_children_are_restarted(up, names):
    before = up.pids
    for name in names:
        os.kill(before[name], signal.SIGKILL)
    wait_until(lambda: all(up.pids.get(name, before[name]) != before[name] for name in names))
    up.wait_until_ready()
    assert_a_worker_assigns(up)


def test_ctrl_c_ends_waits_and_every_process_and_the_data_stays(up):
    agent, processes = new_agent(up.admin), family(up)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.post, "/api/me/next", json={"wait": 50})
        wait_until(lambda: ask(up.database_url, "SELECT id FROM agents_wait"))
        assert up.stop(signal.SIGINT) == 0
        assert waiting.result().status_code == 204
    assert [process for process in processes if living(process.pid)] == []
    assert not Home(up.home).running()

    up.start()
    assert agent.get("/api/me").json()["name"] == agent.board
    assert up.output.count("Made the first admin") == 1


def test_the_next_start_clears_up_after_a_killed_one(up):
    left, sockets = up.pids, Path(Home(up.home).running()["sockets"])
    for name in ("web-1", "postgres"):  # Frozen, they cannot follow their parent.
        os.kill(left[name], signal.SIGSTOP)
    up.stop(signal.SIGKILL)
    up.start()
    assert [name for name, pid in left.items() if living(pid)] == []
    assert not sockets.exists()
    assert_a_worker_assigns(up)


def test_the_log_is_json_and_holds_no_secret(up):
    admin = up.admin
    bus_url = admin.api.post(f"/api/boards/{new_agent(admin).board}/bus-token").json()["url"]
    admin.api.get(bus_url)
    admin.api.get(f"/admin/{admin.token}", headers={"Host": f"{admin.token}.invalid"})
    lines = [json.loads(line) for line in up.log.splitlines()]
    assert any("DisallowedHost" in line["logger"] for line in lines)
    for secret in (admin.token, admin.password, bus_url.rpartition("/")[2], up.flower_login[1]):
        assert secret not in up.log
