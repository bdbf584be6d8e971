import secrets

import psycopg
import pytest
from django.conf import settings


@pytest.fixture
def new_database():
    """Makes empty databases on the tests' own PostgreSQL, to stand for an external server. Gives their URLs."""

    def make():
        name = f"external_{secrets.token_hex(4)}"
        with psycopg.connect(settings.DATABASE_URL, autocommit=True) as server:
            server.execute(f"CREATE DATABASE {name}")
        return settings.DATABASE_URL.replace("///postgres?", f"///{name}?")

    return make
