import os
import subprocess

import pytest
import redis
from django.conf import settings
from django.db import connection

from dispatcher_project.errors import OperatorError
from dispatcher_project.servers.postgres import Postgres


def ask(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0]


def test_postgres_is_durable_and_off_the_network(db):
    assert [ask(f"SHOW {name}") for name in ("fsync", "synchronous_commit", "listen_addresses")] == ["on", "on", ""]


def test_postgres_knows_the_case_of_letters_beyond_ascii(db):
    assert ask("SELECT lower('ÉЖ')") == "éж"


def test_redis_is_off_the_network():
    assert redis.from_url(settings.REDIS_URL).config_get("port") == {"port": "0"}


def test_postgres_minds_a_real_rival_but_not_a_stranger_with_its_old_pid(tmp_path, tmp_path_factory):
    postgres, rival = (Postgres(tmp_path, tmp_path_factory.mktemp("s")) for _ in range(2))
    lock = postgres.data / "postmaster.pid"
    with postgres.running():
        rest = lock.read_text().partition("\n")[2]
        with pytest.raises(OperatorError, match="already exists"), rival.running():
            pass
    account = {"user": postgres.data.stat().st_uid} if os.geteuid() == 0 else {}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **account) as stranger:
        lock.write_text(f"{stranger.pid}\n{rest}")
        with postgres.running():
            assert postgres.answers()
