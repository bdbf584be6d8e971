"""A backup is a zip of a manifest and each table in COPY's text form.

It needs no PostgreSQL programs and suits any server version: a restore builds the tables from the migrations.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from dispatcher_project.errors import OperatorError

FORMAT = 1
MANIFEST = "dispatcher.json"
CHUNK_BYTES = 1 << 18


@contextmanager
def reading(path: Path) -> Iterator[tuple[ZipFile, dict[str, Any]]]:
    """The archive, with every checksum verified, and its manifest."""
    if not path.is_file():
        raise OperatorError(f"There is no file {path}.")
    with path.open("rb") as file:
        try:
            archive = ZipFile(file)
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] != FORMAT:
                raise OperatorError(f"{path} is from a newer Dispatcher. Upgrade this one.")
            members = {MANIFEST, *(f"{table}.tsv" for table in manifest["tables"])}
            described = all({"columns", "rows", "counters"} <= set(table) for table in manifest["tables"].values())
            whole = described and {"made_at", "secret_key", "migrations"} <= set(manifest)
            if not whole or archive.testzip() or not members <= set(archive.namelist()):
                raise BadZipFile
        except (BadZipFile, zlib.error, EOFError, AttributeError, KeyError, TypeError, ValueError):
            raise OperatorError(f"{path} is not a Dispatcher backup, or is damaged.") from None
        yield archive, manifest
