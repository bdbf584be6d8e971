import redis
from django.conf import settings
from django.db import connection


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
