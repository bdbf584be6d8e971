"""Database URLs are read by libpq's rules, so one URL means the same to Django, psycopg and PostgreSQL's tools."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import DatabaseError, OperationalError
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg import Error, ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from psycopg.errors import InsufficientPrivilege, InvalidSchemaName, ReadOnlySqlTransaction

from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home

DJANGO_NAMES = {"dbname": "NAME", "user": "USER", "password": "PASSWORD", "host": "HOST", "port": "PORT"}


def connection_settings(url: str) -> dict[str, Any]:
    try:
        options = conninfo_to_dict(url)
    except ProgrammingError:
        # libpq's own message quotes the URL, password and all.
        raise OperatorError("DATABASE_URL is not of the form postgres://user:password@host:5432/database.") from None
    named = {django: options.pop(libpq, "") for libpq, django in DJANGO_NAMES.items()}
    return {"ENGINE": "django.db.backends.postgresql", **named, "OPTIONS": options}


@contextmanager
def explaining_absence() -> Iterator[None]:
    """Turns a failure to reach PostgreSQL, or its refusal to let us write, into one line."""
    try:
        yield
    except OperationalError as error:
        home = Home.find()
        if not home.environment().get("DATABASE_URL"):
            raise OperatorError(
                f"Nothing is running on {home.path}. Start it with `dispatcher up`, or set DISPATCHER_HOME."
            ) from None
        raise OperatorError(f"PostgreSQL did not answer: {str(error).splitlines()[0]}") from None
    except DatabaseError as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, InsufficientPrivilege | InvalidSchemaName | ReadOnlySqlTransaction):
            cause = cause.__context__
        if not isinstance(cause, Error):
            raise
        raise OperatorError(
            f"PostgreSQL refused: {cause.diag.message_primary}. "
            "DATABASE_URL must name a server that takes writes, and a role that owns its database."
        ) from None


def adapt_to_pooler(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Behind a pooler such as PgBouncer, each transaction may run in another session, so none may leave state."""
    raw = connection.connection
    # A pooler makes up the process id that it gives its clients.
    if raw.execute("SELECT pg_backend_pid()", prepare=False).fetchone()[0] == raw.info.backend_pid:
        return
    connection.settings_dict["DISABLE_SERVER_SIDE_CURSORS"] = True
    name, threshold, raw.prepare_threshold = f"probe_{secrets.token_hex(8)}", raw.prepare_threshold, None
    with raw.transaction():
        # A pooler that carries prepared statements between sessions gives them names of its own.
        raw.pgconn.prepare(name.encode(), b"SELECT 1")
        if raw.execute("SELECT FROM pg_prepared_statements WHERE name = %s", [name]).rowcount:
            raw.execute(f"DEALLOCATE {name}")
            return
    raw.prepare_threshold = threshold
