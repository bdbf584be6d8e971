"""Loads a backup, wholly or not at all."""

from typing import Any, LiteralString
from zipfile import ZipFile

import psycopg
from django.core.management import call_command
from django.db import DatabaseError, transaction
from psycopg.sql import SQL, Identifier

from dispatcher_project.data import schema
from dispatcher_project.data.archive import CHUNK_BYTES
from dispatcher_project.data.backup import plain_cursor, table_and_columns
from dispatcher_project.errors import OperatorError

_FILLED_BY_MIGRATE = {"auth_permission", "django_content_type"}
# A worker would run them, and so might delete again the very cards that the restore is meant to bring back.
_DROP_UNFINISHED_JOBS = "DELETE FROM jobs_filepart; DELETE FROM jobs_job WHERE finished_at IS NULL"


def holds_data() -> bool:
    applied = schema.applied()
    schema.refuse_newer(applied, "This database")
    with plain_cursor() as cursor:
        return any(
            cursor.execute(SQL("SELECT FROM {} LIMIT 1").format(Identifier(table))).rowcount
            for table in schema.tables(applied)
            if table not in _FILLED_BY_MIGRATE
        )


def load(archive: ZipFile, manifest: dict[str, Any]) -> int:
    """Replaces our tables by the backup's, and brings them up to date. Returns the number of rows."""
    migrations = [(app, name) for app, name in manifest["migrations"]]
    schema.refuse_newer(migrations, "This backup")
    tables = schema.tables(migrations)
    if set(tables) != set(manifest["tables"]):
        raise OperatorError("This backup's tables are not those of its migrations. Nothing was changed.")
    try:
        with transaction.atomic(), plain_cursor() as cursor:
            if (applied := schema.applied()) != migrations:
                # Rows might not fit the older columns that the migrations pass through on their way back.
                _to_all(cursor, "TRUNCATE {}", schema.tables(applied))
                schema.build(migrations)
            _to_all(cursor, "TRUNCATE {}", tables)
            cursor.execute("SET CONSTRAINTS ALL DEFERRED")
            rows = sum(_load_table(cursor, table, manifest["tables"][table], archive) for table in tables)
            # A table cannot be altered while checks of its foreign keys are pending.
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
            _to_all(cursor, "ANALYZE {}", tables)
            if not schema.is_current():
                call_command("migrate", verbosity=0, skip_checks=True)
            cursor.execute(_DROP_UNFINISHED_JOBS)
    except (psycopg.DatabaseError, DatabaseError) as error:
        cause = str(error).partition("\n")[0]
        raise OperatorError(f"The backup could not be loaded, and nothing was changed: {cause}") from None
    return rows


def _to_all(cursor: psycopg.Cursor[Any], statement: LiteralString, tables: list[str]) -> None:
    if tables:
        cursor.execute(SQL(statement).format(SQL(", ").join(map(Identifier, tables))))


def _load_table(cursor: psycopg.Cursor[Any], table: str, described: dict[str, Any], archive: ZipFile) -> int:
    statement = SQL("COPY {} FROM STDIN").format(table_and_columns(table, described["columns"]))
    with archive.open(f"{table}.tsv") as member, cursor.copy(statement) as rows:
        while chunk := member.read(CHUNK_BYTES):
            rows.write(chunk)
    if (count := cursor.rowcount) != described["rows"]:
        raise OperatorError(
            f"This backup is damaged, so nothing was changed: {table} has {count:,} rows of {described['rows']:,}."
        )
    for column, last in described["counters"].items():
        cursor.execute(
            "SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [Identifier(table).as_string(), column, last]
        )
    return count
