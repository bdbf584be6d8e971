"""Which folder each board's cards run in."""

from collections.abc import Iterable
from pathlib import Path

from harness.errors import HarnessError


class Folders:
    """From `--dir` values. Once any board is named, no other board falls back to the current folder."""

    def __init__(self, values: Iterable[str]) -> None:
        self._by_board: dict[str | None, Path] = {}
        for value in list(values) or ["."]:
            name, equals, rest = value.partition("=")
            board, path = (name, rest) if equals and "/" not in name else (None, value)
            folder = Path(path).expanduser().absolute()
            if not path or not folder.is_dir():
                raise HarnessError(f"--dir {value}: {path!r} is not a folder.")
            if self._by_board.setdefault(board, folder) != folder:
                raise HarnessError(f"--dir gives two folders for {board or 'all other boards'}.")

    def of(self, board: str) -> Path:
        folder = self._by_board.get(board) or self._by_board.get(None)
        if folder is None:
            raise HarnessError(f"No folder is given for the board {board}. Add --dir {board}=PATH.")
        return folder

    def check(self, granted: list[str]) -> None:
        for board in self._by_board:
            if board is not None and board not in granted:
                boards = ", ".join(granted) or "none"
                raise HarnessError(f"--dir names the board {board}, which is not among this agent's: {boards}.")
        for board in granted:
            self.of(board)
