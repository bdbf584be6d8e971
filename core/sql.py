"""Hot statements, prepared once per connection. The ORM would cost several times what PostgreSQL does for them."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import orjson
import psycopg
from django.db import connections
from psycopg.rows import dict_row, namedtuple_row


def _run(statement: str, params: dict[str, Any], row_factory: Any) -> psycopg.Cursor[Any]:
    database = connections["default"]
    database.ensure_connection()
    if database.queries_logged:
        database.queries_log.append({"sql": statement, "time": "0"})
    with database.wrap_database_errors:
        return psycopg.Cursor(database.connection, row_factory=row_factory).execute(statement, params, prepare=True)


def rows(statement: str, **params: Any) -> list[Any]:
    return _run(statement, params, namedtuple_row).fetchall()


def row(statement: str, **params: Any) -> Any:
    return _run(statement, params, namedtuple_row).fetchone()


def dicts(statement: str, **params: Any) -> list[dict[str, Any]]:
    return _run(statement, params, dict_row).fetchall()


def execute(statement: str, **params: Any) -> int:
    """Returns the number of rows changed."""
    return _run(statement, params, namedtuple_row).rowcount


def as_json(value: Any) -> str:
    """A batch as one parameter, for `json_to_recordset`."""
    return orjson.dumps(value, default=str).decode()


def copy(table: str, columns: Sequence[str], values: Iterable[Sequence[Any]]) -> None:
    with (
        connections["default"].cursor() as cursor,
        cursor.db.wrap_database_errors,
        cursor.copy(f"COPY {table} ({quoted(tuple(columns))}) FROM STDIN") as stream,
    ):
        for one in values:
            stream.write_row(one)


@cache
def quoted(columns: tuple[str, ...], table: str = "") -> str:
    return ", ".join(f'{table and table + "."}"{column}"' for column in columns)
