"""A client's own record of a session. Some write what each request used there, and only a total in their events."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any


class Transcript:
    """Follows the JSON Lines file that matches a pattern, from wherever it ends now."""

    def __init__(self, folder: Path, pattern: str, from_start: bool) -> None:
        self._folder = folder
        self._pattern = pattern
        self._file: Path | None = None
        self._offset = 0
        if not from_start:
            for _ in self.news(b"\0"):
                pass

    def news(self, *words: bytes) -> Iterator[Any]:
        """The new records that hold one of the words. The others, which can be huge, are not parsed."""
        self._file = self._file or max(self._folder.glob(self._pattern), default=None)
        if self._file is None:
            return
        with suppress(OSError), self._file.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                if any(word in line for word in words):
                    with suppress(ValueError):
                        yield json.loads(line)
