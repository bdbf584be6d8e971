"""A whole instance through a real PgBouncer in transaction mode. The variable PGBOUNCER can name its program."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psycopg
import pytest
from packaging.version import Version
from psycopg.conninfo import conninfo_to_dict

from dispatcher_project.database import adapt_to_pooler
from tests.ops.conftest import new_database  # noqa: F401
from tests.ops.helpers import add_card, ask, finish_next, new_agent, stopped_on
from tests.support.instance import Instance, free_port, wait_until

PROGRAM = os.environ.get("PGBOUNCER") or shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
# Long enough to be imported by a job.
LONG_PLAN = b"- [ ] One\n- [ ] Two\n" + b"  More about it.\n" * 5000
CONFIG = """
[databases]
pooled = host={sockets} port={port} dbname={dbname} user={user}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {listen_port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
"""


@pytest.fixture
def pooled(new_database):  # noqa: F811
    """The URL through PgBouncer, and the direct one."""
    assert PROGRAM, "Install pgbouncer."
    direct, port = new_database(), free_port()
    server = conninfo_to_dict(direct)
    url = f"postgres://dispatcher@127.0.0.1:{port}/pooled"
    # It refuses to run as root. Under PostgreSQL's account it can reach the socket, by a folder that is handed to it.
    sockets = os.open(server["host"], os.O_RDONLY)
    account = {"user": os.fstat(sockets).st_uid} if os.geteuid() == 0 else {}
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as config:
        config.write(CONFIG.format(sockets=f"/proc/self/fd/{sockets}", listen_port=port, **server))
        config.flush()
        os.chmod(config.name, 0o644)
        with subprocess.Popen([PROGRAM, config.name], pass_fds=[sockets], **account) as bouncer:
            try:
                wait_until(lambda: answers(url))
                yield url, direct
            finally:
                bouncer.kill()
                os.close(sockets)


def answers(url):
    try:
        return ask(url, "SELECT 1")
    except psycopg.OperationalError:
        return False


def test_racing_migrations_leave_no_lock_in_the_pool(pooled, tmp_path):
    url, direct = pooled
    parts = stopped_on(tmp_path, url)
    with ThreadPoolExecutor(3) as background:
        list(background.map(lambda _: parts.run("serve", "migrate"), range(3)))
    parts.run("serve", "migrate")
    locks = "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database AND datname = current_database()"
    assert ask(direct, f"{locks} WHERE locktype = 'advisory'") == [(0,)]


def test_statements_are_prepared_only_through_a_pooler_that_carries_them(pooled):
    version = subprocess.run([PROGRAM, "--version"], capture_output=True, text=True).stdout.split()[1]
    # From this version on, max_prepared_statements is on by default.
    for url, prepares in zip(pooled, (Version(version) >= Version("1.24"), True), strict=True):
        with psycopg.connect(url, autocommit=True, prepare_threshold=0) as raw:
            adapt_to_pooler(SimpleNamespace(connection=raw, settings_dict={}))
            assert (raw.prepare_threshold == 0) == prepares


def test_agents_work_and_a_backup_is_restored(pooled, tmp_path):
    url, direct = pooled
    with Instance(tmp_path, env={"DATABASE_URL": url}) as instance:
        admin = instance.admin
        agents = [new_agent(admin) for _ in range(4)]

        def work(agent):
            return [add_card(admin, agent.board) and finish_next(agent)["status"] for _ in range(10)]

        with ThreadPoolExecutor(4) as background:
            assert list(background.map(work, agents)) == [["done"] * 10] * 4
        admin.api.post("/api/boards/plan/import", files={"file": ("plan.md", LONG_PLAN)}).raise_for_status()
        assert "Two" in admin.api.get("/api/boards/plan/export").raise_for_status().text
        admin.api.delete("/api/boards/plan").raise_for_status()
        instance.run("backup", "backup.zip")
        assert instance.is_ready()
    assert '"level": "error"' not in instance.log
    instance.run("restore", "backup.zip", "--overwrite")
    assert ask(direct, "SELECT status, count(*) FROM boards_card GROUP BY 1") == [("done", 40)]
