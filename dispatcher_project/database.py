"""Database URLs are read by libpq's rules, so one URL means the same to Django, psycopg and PostgreSQL's tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import OperationalError
from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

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
    """Turns a failure to reach PostgreSQL into one line."""
    try:
        yield
    except OperationalError as error:
        home = Home.find()
        if not home.environment().get("DATABASE_URL"):
            raise OperatorError(
                f"Nothing is running on {home.path}. Start it with `dispatcher up`, or set DISPATCHER_HOME."
            ) from None
        raise OperatorError(f"PostgreSQL did not answer: {str(error).splitlines()[0]}") from None
