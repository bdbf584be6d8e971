"""Lets a dry run write all that the import would, without locking a row that agents need.

Temporary tables take the names of the real ones until the transaction is rolled back, so the same code runs on them.
"""

import re
from collections.abc import Collection

from django.db import connection

from boards.models import Board, Card, Dependency, Run, Update
from core import sql

# The tables that an import shares with short changes, each with the rows that it may read or write.
_ROWS = {
    Board: "owner_id = %(owner)s",
    Card: "board_id = ANY(%(boards)s)",
    Dependency: "board_id = ANY(%(boards)s)",
    Run: "board_id = ANY(%(boards)s) AND ended_at IS NULL",
    Update: "false",
}
_INDEXES = "SELECT pg_get_indexdef(indexrelid) AS making FROM pg_index WHERE indrelid = %(table)s::regclass"


def switch_to_copy(owner_id: int, board_ids: Collection[int]) -> None:
    """`board_ids` has to include all boards that are linked to them."""
    tables, copies, indexes = [], [], []
    for model, which in _ROWS.items():
        table = model._meta.db_table
        # The copy numbers its dependencies anew, as it has a sequence of its own.
        kept = (f for f in model._meta.concrete_fields if not (f.generated or (f.primary_key and model is Dependency)))
        columns = sql.quoted(tuple(str(field.column) for field in kept))
        tables.append(f"CREATE TEMP TABLE copy_{table} (LIKE {table} INCLUDING ALL EXCLUDING INDEXES)")
        copies.append(f"{table}s AS (INSERT INTO copy_{table} ({columns}) SELECT {columns} FROM {table} WHERE {which})")
        indexes.append(f"ALTER TABLE copy_{table} RENAME TO {table}")
        indexes += [re.sub(r" ON \S+", f" ON pg_temp.{table}", row.making) for row in sql.rows(_INDEXES, table=table)]
    with connection.cursor() as cursor:
        cursor.execute(";".join(tables))
        # One statement sees all the tables as they are at one moment.
        cursor.execute(f"WITH {', '.join(copies)} SELECT", {"owner": owner_id, "boards": list(board_ids)})
        cursor.execute(";".join(indexes))
        # Only a change of the path makes prepared statements look their tables up again.
        cursor.execute("SELECT set_config('search_path', 'pg_temp, ' || current_setting('search_path'), true)")
