"""What goes wrong around a running instance."""

import json
import resource
import secrets
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from zipfile import ZipFile

import httpx2
import psutil
import pytest

from dispatcher_project.home import Home
from dispatcher_project.servers import programs
from tests.ops.conftest import new_database  # noqa: F401
from tests.ops.helpers import add_card, ask, finish_next, new_agent, refusal, stopped_on
from tests.support.instance import Instance, Owner, free_port, wait_until


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Instance(tmp_path_factory.mktemp("service"), env={"DISPATCHER_SERVICE": "1"}) as running:
        yield running


@pytest.fixture
def admin(service):
    service.wait_until_ready()
    facts = dict(map(str.strip, line.split(":", 1)) for line in (service.home / "credentials").read_text().splitlines())
    return Owner(service, facts["username"], facts["password"], facts["token"])


def test_under_a_service_the_first_credentials_go_to_a_private_file_alone(service, admin):
    assert (service.home / "credentials").stat().st_mode & 0o777 == 0o600
    assert admin.api.get("/api/boards").status_code == 200
    assert str(service.home / "credentials") in service.output
    for secret in (admin.password, admin.token, service.flower_login[1]):
        assert secret not in service.output + service.log


def test_each_child_has_its_name_in_ps(service):
    for name, pid in service.pids.items():
        assert name in ("postgres", "redis") or " ".join(psutil.Process(pid).cmdline()).strip() == f"dispatcher: {name}"


def test_flowers_metrics_need_its_login(service):
    url = f"{service.flower_url}/metrics"
    assert httpx2.get(url, trust_env=False).status_code == 401
    assert "flower_" in httpx2.get(url, auth=service.flower_login, trust_env=False).text


def test_two_beats_and_two_workers_make_one_card_for_each_schedule_and_a_backup_holds_it(service, admin, tmp_path):
    agent = new_agent(admin)
    for number in range(20):
        chore = {"board": agent.board, "cron": "@yearly", "title": f"Chore {number}"}
        admin.api.post("/api/schedules", json=chore).raise_for_status()
    with ExitStack() as others:
        for part in ("beat",), ("worker", "--only", "dispatch"):
            pulse = tmp_path / part[0]
            process = subprocess.Popen([*service.program, "serve", *part, "--pulse", pulse], env=service.env)
            others.callback(others.enter_context(process).terminate)
            wait_until(pulse.exists)
        ask(service.database_url, "UPDATE schedules_schedule SET next_at = now() - interval '3 years'")
        wait_until(lambda: all(one["last_card"] for one in admin.api.get("/api/schedules").json()["results"]))
    cards = admin.api.get("/api/cards", params={"board": agent.board}).json()["results"]
    assert sorted(card["title"] for card in cards) == sorted(f"Chore {number}" for number in range(20))
    assert finish_next(agent)["title"] == "Chore 0"
    service.run("backup", tmp_path / "backup.zip")
    assert ZipFile(tmp_path / "backup.zip").read("schedules_schedule.tsv").count(b"Chore") == 20


def test_the_jobs_worker_starts_a_process_for_one_job_after_another(service, admin):
    plan = "".join(f"- [ ] Task number {number}\n" for number in range(4000)).encode()
    for board in ("one", "two", "three"):
        admin.api.post(f"/api/boards/{board}/import", files={"file": ("plan.md", plan)}).raise_for_status()
    assert ask(service.database_url, "SELECT last_value FROM jobs_job_id_seq") == [(3,)]
    assert ask(service.database_url, "SELECT count(*) FROM boards_card WHERE title LIKE 'Task number%'") == [(12_000,)]


def test_deadlines_go_on_after_the_socket_folder_is_removed(service, admin):
    agent, before = new_agent(admin), service.pids
    card = add_card(admin, agent.board)
    claim = agent.post("/api/me/next", json={"wait": 30, "lease_seconds": 1}).json()
    shutil.rmtree(Home(service.home).running()["sockets"])
    wait_until(lambda: all(service.pids.get(name, before[name]) != before[name] for name in ("postgres", "redis")))
    service.wait_until_ready()

    def expired():
        runs = admin.api.get(f"/api/cards/{card['id']}/runs").json().get("results", [])
        return any(run["id"] == claim["run"] and run["state"] == "expired" for run in runs)

    wait_until(expired, 90, every=0.3)
    assert ask(service.database_url, "SELECT 1") == [(1,)]


def test_connections_that_a_failover_left_read_only_are_replaced(service, admin):
    def set_read_only(value):
        url = f"{service.database_url}&options=-cdefault_transaction_read_only%3Doff"
        ask(url, f"ALTER DATABASE postgres SET default_transaction_read_only = {value}")

    def write():
        return admin.api.post("/api/boards", json={"slug": f"b{secrets.token_hex(4)}"}).status_code

    set_read_only("on")
    others = "pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'"
    ask(service.database_url, f"SELECT pg_terminate_backend(pid, 5000) FROM {others}")
    with ThreadPoolExecutor(4) as background:
        assert set(background.map(lambda _: write(), range(12))) == {503}
        assert not service.client().get("/readyz").json()["checks"]["database"]
        set_read_only("off")
        assert set(background.map(lambda _: write(), range(12))) == {201}


def test_a_backup_that_does_not_fit_says_so_and_leaves_nothing(service, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    env = service.env | {"PYTHONDONTWRITEBYTECODE": "1"}
    assert "could not be written" in refusal(service, "backup", tmp_path / "b.zip", preexec_fn=small_disk, env=env)
    assert list(tmp_path.iterdir()) == []


def test_migrating_as_a_role_that_may_not_create_tables_says_so(tmp_path, new_database):  # noqa: F811
    url, role = new_database(), f"weak_{secrets.token_hex(4)}"
    ask(url, f"CREATE ROLE {role} LOGIN")
    weak = stopped_on(tmp_path, url.replace("user=dispatcher", f"user={role}"))
    assert "permission denied for schema public" in refusal(weak, "serve", "migrate")


def test_a_redis_url_may_have_the_options_that_redis_py_takes(tmp_path):
    port, password = free_port(), "p@ss/word"
    options = "password=p%40ss%2Fword&db=3&health_check_interval=1&socket_keepalive=true&protocol=3&decode_responses=1"
    command = [
        programs.redis_server(),
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--save",
        "",
        "--requirepass",
        password,
    ]
    with subprocess.Popen(command, cwd=tmp_path) as redis:
        try:
            with Instance(tmp_path, env={"REDIS_URL": f"redis://127.0.0.1:{port}?{options}"}) as instance:
                agent = new_agent(instance.admin)
                with ThreadPoolExecutor() as background:
                    finished = background.submit(finish_next, agent)
                    wait_until(lambda: ask(instance.database_url, "SELECT id FROM agents_wait"))
                    add_card(instance.admin, agent.board)
                    assert finished.result(30)["status"] == "done"
                assert instance.admin.api.get("/metrics").status_code == 200
        finally:
            redis.kill()
    assert {json.loads(line)["level"] for line in instance.log.splitlines()} <= {"info"}, instance.log
