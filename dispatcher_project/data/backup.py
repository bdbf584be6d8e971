"""Writes a backup."""

import json
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import psycopg
from django.db import connection, transaction
from django.utils import timezone
from psycopg.sql import SQL, Composable, Identifier

from dispatcher_project import __version__
from dispatcher_project.data import schema
from dispatcher_project.data.archive import CHUNK_BYTES, FORMAT, MANIFEST
from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home, private_file

_COLUMNS = """
SELECT attname, pg_get_serial_sequence(%(table)s, attname) FROM pg_attribute
WHERE attrelid = %(table)s::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum
"""


def write(path: Path) -> int:
    """Writes one consistent snapshot, holding up no writer. Returns the number of rows."""
    try:
        return _write(path)
    except OSError as error:
        raise OperatorError(f"The backup could not be written to {path}: {error.strerror}.") from None


def _write(path: Path) -> int:
    with (
        private_file(path) as file,
        ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive,
        transaction.atomic(),
        plain_cursor() as cursor,
    ):
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        migrations = schema.applied()
        if not migrations:
            raise OperatorError("This database holds nothing of Dispatcher's, so there is nothing to back up.")
        schema.refuse_newer(migrations, "This database")
        tables = {table: _write_table(cursor, table, archive) for table in schema.tables(migrations)}
        manifest = {
            "format": FORMAT,
            "version": __version__,
            "made_at": timezone.now().isoformat(),
            "secret_key": Home.find().environment()["SECRET_KEY"],
            "migrations": migrations,
            "tables": tables,
        }
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
    return sum(table["rows"] for table in tables.values())


def write_before(event: str, home: Home) -> Path:
    folder = home.path / "backups"
    home.make()
    folder.mkdir(0o700, exist_ok=True)
    path = folder / f"{timezone.now():%Y-%m-%dT%H%M%S.%fZ}-before-{event}.zip"
    write(path)
    return path


def plain_cursor() -> psycopg.Cursor[Any]:
    """On Django's connection, but with psycopg's own composing of statements."""
    connection.ensure_connection()
    return psycopg.ClientCursor(connection.connection)


def table_and_columns(table: str, columns: list[str]) -> Composable:
    return SQL("{} ({})").format(Identifier(table), SQL(", ").join(map(Identifier, columns)))


def _write_table(cursor: psycopg.Cursor[Any], table: str, archive: ZipFile) -> dict[str, Any]:
    columns = dict(cursor.execute(_COLUMNS, {"table": Identifier(table).as_string()}).fetchall())
    statement = SQL("COPY {} TO STDOUT").format(table_and_columns(table, list(columns)))
    with archive.open(f"{table}.tsv", "w", force_zip64=True) as member, cursor.copy(statement) as rows:
        chunk = bytearray()
        for row in rows:
            chunk += row
            if len(chunk) > CHUNK_BYTES:
                member.write(chunk)
                chunk.clear()
        member.write(chunk)
    count = cursor.rowcount
    # Kept rather than derived from the rows: an id that was ever given out must not be given again.
    counters = {
        column: cursor.execute("SELECT pg_sequence_last_value(%s::regclass)", [sequence]).fetchall()[0][0]
        for column, sequence in columns.items()
        if sequence
    }
    return {"columns": list(columns), "rows": count, "counters": counters}
