"""Every pytest process gets a real PostgreSQL and a real Redis of its own, thrown away at the end."""

import atexit
import os
import secrets
import shutil

import django
import pytest
from django.conf import settings
from django.contrib.auth.hashers import PBKDF2PasswordHasher

from dispatcher_project.servers import make_socket_folder
from dispatcher_project.servers.postgres import Postgres
from dispatcher_project.servers.redis import Redis

pytest_plugins = ["tests.support.cast", "tests.support.instance", "tests.support.order"]

if settings.configured:
    raise pytest.UsageError("Unset DJANGO_SETTINGS_MODULE: the tests must not use the servers of a real instance.")

FOLDER = make_socket_folder()
atexit.register(shutil.rmtree, FOLDER, ignore_errors=True)
(FOLDER / "home").mkdir()
POSTGRES = Postgres(FOLDER / "home", FOLDER)
REDIS = Redis(FOLDER / "home", FOLDER)

# Whatever instance the shell points at, the tests must not touch it.
for name in [name for name in os.environ if name.startswith("DISPATCHER_") and name != "DISPATCHER_CACHE"]:
    del os.environ[name]
os.environ.update(
    DJANGO_SETTINGS_MODULE="dispatcher_project.settings",
    DISPATCHER_HOME=str(FOLDER / "home"),
    DATABASE_URL=POSTGRES.url,
    REDIS_URL=REDIS.url,
    SECRET_KEY=secrets.token_urlsafe(48),
)
django.setup()
# A real hash takes a third of a second, for each account that a test makes or logs in to in this process.
PBKDF2PasswordHasher.iterations = 1
# Given this, pytest-django would load an xdist worker's settings before the worker has named its own servers.
del os.environ["DJANGO_SETTINGS_MODULE"]


@pytest.fixture(scope="session", autouse=True)
def servers():
    from core import meters

    with POSTGRES.running(), REDIS.running():
        yield
        # Counts that were left would be sent at exit, to a Redis that has gone.
        meters.send()


@pytest.fixture(scope="session")
def django_db_modify_db_settings(servers):
    """pytest-django asks for this before it makes the test database."""
