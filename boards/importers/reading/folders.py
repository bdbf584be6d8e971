"""A folder of Backlog.md tasks or BMAD stories, sent as one zip file."""

import io
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile

from boards.importers.reading.markdown import tasks as markdown
from boards.importers.reading.markdown.task_ids import STORY
from boards.importers.reading.trackers import backlog
from boards.importers.records import BadPlan, Plan, natural
from core import limits
from core.errors import TooLarge


def is_zip(file: IO[bytes]) -> bool:
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    return start == b"PK\x03\x04"


def unpacked_size(file: IO[bytes]) -> int:
    """0 for anything but a sound zip file."""
    try:
        return sum(member.file_size for member in ZipFile(file).infolist()) if is_zip(file) else 0
    except (BadZipFile, RuntimeError):
        return 0


def read(plan: Plan, file: IO[bytes]) -> None:
    try:
        files = list(_markdown_files(file))
    except (BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise BadPlan(f"This zip file cannot be read ({error}).") from None
    if tasks := [(path, text) for path, text in files if backlog.is_task(text)]:
        plan.format = "backlog"
        backlog.read(plan, tasks)
    elif tasks := [(path, text) for path, text in files if STORY.heading.match(text.lstrip("# \n"))]:
        plan.format = "bmad"
        for path, text in tasks:
            before = len(plan.records)
            markdown.read(plan, text.split("\n"))
            for record in plan.records[before:]:
                record.where = f"{path}, {record.where}"
        plan.name, plan.partial = "", False
        plan.records.sort(key=lambda record: natural(record.key))
    else:
        raise BadPlan("This folder or zip file has no Backlog.md task or BMAD story. Save a spreadsheet as CSV.")
    read_paths = {path for path, _ in tasks}
    for path, _ in files:
        if path not in read_paths and PurePosixPath(path).stem.lower() != "readme":
            plan.warnings.add("files left out", f"{path} is not a task file, and is left out.")


def _markdown_files(file: IO[bytes]) -> Iterator[tuple[str, str]]:
    with ZipFile(file) as archive:
        members = [member for member in archive.infolist() if _is_wanted(PurePosixPath(member.filename))]
        # Reading stops at each member's stated size, so the sum bounds what is unpacked.
        if sum(member.file_size for member in members) > limits.IMPORT_BYTES:
            raise TooLarge(f"The folder is larger than the limit of {limits.IMPORT_BYTES // 2**20} MB.")
        for member in members:
            try:
                yield member.filename, io.TextIOWrapper(archive.open(member), "utf-8-sig").read()
            except UnicodeDecodeError:
                raise BadPlan(f"{member.filename}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _is_wanted(path: PurePosixPath) -> bool:
    return path.suffix.lower() == ".md" and not path.name.startswith(".") and path.parent.name not in backlog.NOT_TASKS
