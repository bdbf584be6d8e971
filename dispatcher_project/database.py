"""Database URLs are read by libpq's rules, so one URL means the same to Django, psycopg and PostgreSQL's tools."""

from typing import Any

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from dispatcher_project.errors import OperatorError

DJANGO_NAMES = {"dbname": "NAME", "user": "USER", "password": "PASSWORD", "host": "HOST", "port": "PORT"}


def connection_settings(url: str) -> dict[str, Any]:
    try:
        options = conninfo_to_dict(url)
    except ProgrammingError:
        # libpq's own message quotes the URL, password and all.
        raise OperatorError("DATABASE_URL is not of the form postgres://user:password@host:5432/database.") from None
    named = {django: options.pop(libpq, "") for libpq, django in DJANGO_NAMES.items()}
    return {"ENGINE": "django.db.backends.postgresql", **named, "OPTIONS": options}
