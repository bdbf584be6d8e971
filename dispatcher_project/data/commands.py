"""`dispatcher backup` and `dispatcher restore`."""

import argparse
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import django
from django.db import connections

from dispatcher_project.data import archive, backup, restore
from dispatcher_project.database import explaining_absence
from dispatcher_project.errors import InUse, OperatorError
from dispatcher_project.home import Home
from dispatcher_project.running.note import occupying
from dispatcher_project.servers.postgres import Postgres


def main(argv: list[str]) -> int:
    chosen = _parser().parse_args(argv)
    summary, report = chosen.act(chosen.file.expanduser().absolute(), chosen.overwrite)
    print(json.dumps(report) if chosen.json else "\n".join([summary, *report.get("warnings", [])]))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="dispatcher")
    commands = parser.add_subparsers(required=True)
    for name, act, description, overwriting in [
        ("backup", _back_up, "Write the whole instance, secrets included, to FILE.", "replace FILE if it exists"),
        ("restore", _restore, "Load FILE into an instance that is stopped.", "replace data, after backing it up"),
    ]:
        command = commands.add_parser(name, description=description)
        command.add_argument("file", type=Path, metavar="FILE")
        command.add_argument("--overwrite", action="store_true", help=overwriting)
        command.add_argument("--json", action="store_true", help="print one JSON value")
        command.set_defaults(act=act)
    return parser


def _back_up(file: Path, overwrite: bool) -> tuple[str, dict[str, Any]]:
    if not file.parent.is_dir():
        raise OperatorError(f"There is no folder {file.parent}.")
    if file.exists() and not file.is_file():
        raise OperatorError(f"{file} is not a plain file. Name the file to write, such as dispatcher.zip.")
    if file.exists() and file.stat().st_size and not overwrite:
        raise OperatorError(f"{file} exists. Choose another name, or add --overwrite.")
    home = Home.find()
    with ExitStack() as stack:
        if not os.environ.get("DATABASE_URL") and (home.path / Postgres.name).exists():
            with suppress(InUse):  # Then `up` runs, and its note leads to the database.
                stack.enter_context(_alone_with(home))
        stack.enter_context(_django())
        rows = backup.write(file)
    return f"Wrote {rows:,} rows to {file}.", {"file": str(file), "rows": rows}


def _restore(file: Path, overwrite: bool) -> tuple[str, dict[str, Any]]:
    home, warnings = Home.chosen(), []
    place = "That database" if os.environ.get("DATABASE_URL") else home.path
    with archive.reading(file) as (content, manifest), _alone_with(home), _django():
        if restore.holds_data():
            if not overwrite:
                raise OperatorError(f"{place} already holds data. Restore into an empty one, or add --overwrite.")
            warnings.append(f"What it held before is in {backup.write_before('restore', home)}.")
        rows = restore.load(content, manifest)
        key = manifest["secret_key"]
        if key and not os.environ.get("SECRET_KEY"):
            home.write("secret_key", key)
        elif key and key != os.environ["SECRET_KEY"]:
            warnings.append(
                "SECRET_KEY is not the backup's. Tokens and passwords work, but everyone has to sign in again, "
                "and a board's bus URL can be shown again only after rotating it."
            )
    return f"Restored {rows:,} rows as of {manifest['made_at']}.", {"rows": rows, "warnings": warnings}


@contextmanager
def _alone_with(home: Home) -> Iterator[None]:
    """Keeps `up` off the data folder, and runs its PostgreSQL unless DATABASE_URL names another."""
    with occupying(home) as note, ExitStack() as stack:
        if not os.environ.get("DATABASE_URL"):
            postgres = Postgres(home.path, note.sockets)
            process = stack.enter_context(postgres.running())
            os.environ["DATABASE_URL"] = postgres.url
            note.write({postgres.name: process.pid})
        yield


@contextmanager
def _django() -> Iterator[None]:
    django.setup()
    try:
        with explaining_absence():
            yield
    finally:
        connections.close_all()
