"""Hot statements, prepared once per connection. The ORM would cost several times what PostgreSQL does for them."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain, islice
from operator import attrgetter
from typing import Any, TypeVar

import orjson
import psycopg
from django.db import connections
from psycopg.rows import class_row, dict_row, namedtuple_row

Row = TypeVar("Row")
_MOST_CURSORS = 200
# Django swaps in a slower loader, for time zones that we do not use.
_TIMESTAMPS: Any = psycopg.adapters.get_loader(psycopg.postgres.types["timestamptz"].oid, psycopg.pq.Format.TEXT)


@lru_cache(_MOST_CURSORS)
def _numbered(statement: str) -> tuple[bytes, list[str]]:
    """The statement with $1, $2 and so on, and the name of each. The driver would parse a long one at every call."""
    names = list(dict.fromkeys(re.findall(r"%\((\w+)\)s", statement)))
    return (statement % {name: f"${number}" for number, name in enumerate(names, 1)}).encode(), names


def _cursor(database: Any, statement: str, row_factory: Any) -> psycopg.Cursor[Any]:
    """A cursor that is kept for one statement does not work out its parameters and columns again.

    Without these, a lone `complete` with `next` takes 11% more CPU time, PostgreSQL's included.
    """
    kept = database.connection.__dict__.setdefault("kept_cursors", {})
    if statement not in kept:
        if len(kept) >= _MOST_CURSORS:
            kept.clear()
        kept[statement] = psycopg.RawCursor(database.connection, row_factory=cache(row_factory))
        kept[statement].adapters.register_loader("timestamptz", _TIMESTAMPS)
    return kept[statement]


def _run(statement: str, params: dict[str, Any], read: Callable[[Any], Any], row_factory: Any = namedtuple_row) -> Any:
    database = connections["default"]
    if database.connection is None:
        database.ensure_connection()
    if database.queries_logged:
        database.queries_log.append({"sql": statement, "time": "0"})
    text, names = _numbered(statement)
    with database.wrap_database_errors:
        cursor = _cursor(database, statement, row_factory).execute(text, [params[name] for name in names], prepare=True)
        found = read(cursor)
    if cursor.pgresult:
        cursor.pgresult.clear()
    return found


def rows(statement: str, **params: Any) -> list[Any]:
    return _run(statement, params, psycopg.Cursor.fetchall)


def typed(kind: type[Row], statement: str, /, **params: Any) -> list[Row]:
    """Rows as instances of `kind`, whose fields are the statement's columns."""
    return _run(statement, params, psycopg.Cursor.fetchall, class_row(kind))


def row(statement: str, **params: Any) -> Any:
    return _run(statement, params, psycopg.Cursor.fetchone)


def dicts(statement: str, **params: Any) -> list[dict[str, Any]]:
    return _run(statement, params, psycopg.Cursor.fetchall, dict_row)


def execute(statement: str, **params: Any) -> int:
    """Returns the number of rows changed."""
    return _run(statement, params, attrgetter("rowcount"))


def as_json(value: Any) -> str:
    """A batch as one parameter, for `json_to_recordset`."""
    return orjson.dumps(value, default=str).decode()


def insert(table: str, columns: tuple[str, ...], values: Iterable[Sequence[Any]]) -> None:
    """PostgreSQL stores the first rows while `values` is still making the later ones."""
    rest = iter(values)
    if not (first := list(islice(rest, 2))):
        return
    if len(first) == 1:
        # COPY cannot be prepared, and takes three round trips.
        execute(_insert_one(table, columns), **dict(zip(columns, first[0], strict=True)))
        return
    with (
        connections["default"].cursor() as cursor,
        cursor.db.wrap_database_errors,
        cursor.copy(f"COPY {table} ({quoted(columns)}) FROM STDIN") as stream,
    ):
        for one in chain(first, rest):
            stream.write_row(one)


@cache
def _insert_one(table: str, columns: tuple[str, ...]) -> str:
    return f"INSERT INTO {table} ({quoted(columns)}) VALUES ({', '.join(f'%({name})s' for name in columns)})"


@cache
def quoted(columns: tuple[str, ...], table: str = "") -> str:
    return ", ".join(f'{table and table + "."}"{column}"' for column in columns)
