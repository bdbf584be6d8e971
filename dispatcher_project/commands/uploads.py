"""Sends a file to the server, with a progress bar while that takes long."""

import io
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from dispatcher_project.commands.client import Client, Json
from dispatcher_project.commands.jobs import AS_A_JOB, result_of, showing_progress
from dispatcher_project.errors import OperatorError

QUIET_BYTES = 512 * 1024
# The server's own limit, known here so that an endless pipe is refused before it fills the disk.
_MOST_BYTES = 200 * 2**20
_PIECE = 2**18


def upload(api: Client, path: str, source: str, fields: Json) -> Any:
    """Posts a file, a folder, or for `-` standard input. If the server makes a job of it, waits for that."""
    boundary = secrets.token_hex()

    def part(disposition: str) -> str:
        return f"--{boundary}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n"

    values = [(name, one) for name, all in fields.items() for one in (all if isinstance(all, tuple) else [all])]
    head = "".join(part(f'name="{name}"') + f"{value}\r\n" for name, value in values)
    start, end = (head + part('name="file"; filename="upload"')).encode(), f"\r\n--{boundary}--\r\n".encode()

    with _opened(source) as file:
        size = file.seek(0, io.SEEK_END)
        if size > _MOST_BYTES:
            raise OperatorError(f"The file is over the limit of {_MOST_BYTES // 2**20} MB.")
        file.seek(0)
        with showing_progress(at_once=size > QUIET_BYTES) as progress:

            def body() -> Iterator[bytes]:
                yield start
                while piece := file.read(min(_PIECE, size - file.tell())):
                    yield piece
                    progress("Sending", file.tell(), size)
                yield end
                progress("Importing", 0, None)

            headers = {
                "Content-Type": f"multipart/form-data; boundary={boundary}",
                "Content-Length": str(len(start) + size + len(end)),
                **AS_A_JOB,
            }
            answer = api.call("POST", path, headers=headers, body=body())
            return result_of(api, answer, progress, "Importing")


def files_of(folder: Path) -> list[Path]:
    """The files that make up a plan which is kept as a folder."""
    return sorted(file for pattern in ("*.md", "config.yml") for file in folder.rglob(pattern) if file.is_file())


@contextmanager
def _opened(source: str) -> Iterator[IO[bytes]]:
    path = Path(source)
    with TemporaryFile() as copy:
        if source != "-" and path.is_dir():
            if not (files := files_of(path)):
                raise OperatorError(f"The folder {source} holds no Markdown file.")
            with ZipFile(copy, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
                for file in files:
                    archive.write(file, file.relative_to(path))
            yield copy
            return
        with sys.stdin.buffer if source == "-" else path.open("rb") as given:
            if source != "-" and path.is_file():
                yield given
                return
            while copy.tell() <= _MOST_BYTES and (piece := given.read(_PIECE)):
                copy.write(piece)
            yield copy
