"""Calls the web application in the command's own process, for where only the database is at hand."""

import asyncio
import logging
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from urllib.parse import unquote

from asgiref.sync import async_to_sync

from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home


def key() -> str:
    return os.environ["DISPATCHER_OPERATOR_KEY"]


class App:
    url = ""

    def __init__(self) -> None:
        os.environ["DISPATCHER_OPERATOR_KEY"] = secrets.token_urlsafe(32)
        # Long jobs then run here, as there may be no worker.
        os.environ["DISPATCHER_IN_COMMAND"] = "1"
        from dispatcher_project.asgi import application

        self._application = async_to_sync(application)
        # A command needs no Redis, and a stopped instance's is gone by the time that the meters are sent, at exit.
        logging.getLogger("core.broker").setLevel(logging.ERROR)

    def send(self, method: str, path: str, headers: dict[str, str], body: Iterable[bytes]) -> tuple[int, IO[bytes]]:
        path, _, query = path.partition("?")
        scope = {
            "type": "http",
            "method": method,
            "path": unquote(path),
            "query_string": query.encode(),
            "headers": [(k.lower().encode(), v.encode()) for k, v in {**headers, "Host": "localhost"}.items()],
        }
        pieces, status = iter(body), 0
        answer = SpooledTemporaryFile(2**22)  # noqa: SIM115
        is_sent = False

        async def receive() -> Any:
            nonlocal is_sent
            if is_sent:
                await asyncio.Event().wait()  # This caller never hangs up.
            is_sent = (piece := next(pieces, None)) is None
            return {"type": "http.request", "body": piece or b"", "more_body": not is_sent}

        async def take(message: Any) -> None:
            nonlocal status
            status = message.get("status", status)
            answer.write(message.get("body", b""))

        self._application(scope, receive, take)
        answer.seek(0)
        return status, answer


@contextmanager
def private_servers(home: Home) -> Iterator[None]:
    """Runs a stopped instance's PostgreSQL and Redis for one command. No worker runs, so nothing is dispatched."""
    import django

    from dispatcher_project.running.note import occupying
    from dispatcher_project.servers.postgres import Postgres
    from dispatcher_project.servers.redis import Redis

    with occupying(home) as note:
        postgres, redis = Postgres(home.path, note.sockets), Redis(home.path, note.sockets)
        with postgres.running() as database, redis.running() as broker:
            note.write({postgres.name: database.pid, redis.name: broker.pid})
            os.environ.update(DATABASE_URL=postgres.url, REDIS_URL=redis.url)
            django.setup()
            _refuse_other_versions(home)
            yield


def _refuse_other_versions(home: Home) -> None:
    from django.db import connection
    from django.db.migrations.loader import MigrationLoader

    migrations = MigrationLoader(connection)
    if migrations.applied_migrations.keys() != migrations.disk_migrations.keys():
        raise OperatorError(f"The data in {home.path} is from another version. Run `dispatcher up` first.")
