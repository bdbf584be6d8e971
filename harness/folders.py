"""Where each board's cards run: which folder, with which settings, and whether through git."""

import logging
from pathlib import Path
from typing import NamedTuple

from harness.errors import HarnessError
from harness.options import Options
from harness.project import Project
from harness.repo.repository import Repository
from harness.settings import Settings

log = logging.getLogger(__name__)

_OVERRIDES = ("check", "check_timeout", "setup", "branch", "remote")
_MOST_NAMED = 10


class Place(NamedTuple):
    folder: Path
    settings: Settings
    project: Project | None  # None where commands run in the folder itself


class Folders:
    """From `--dir` values. Once any board is named, no other board falls back to the current folder.

    Each folder is looked at once, at the start, so that no card can change how later cards are run.
    """

    def __init__(self, options: Options) -> None:
        self._by_board: dict[str | None, Path] = {}
        for value in options.dir or ["."]:
            name, equals, rest = value.partition("=")
            board, path = (name, rest) if equals and "/" not in name else (None, value)
            folder = Path(path).expanduser().absolute()
            if not path or not folder.is_dir():
                raise HarnessError(f"--dir {value}: {path!r} is not a folder.")
            if self._by_board.setdefault(board, folder) != folder:
                raise HarnessError(f"--dir gives two folders for {board or 'all other boards'}.")
        overrides = {name: getattr(options, name) for name in _OVERRIDES}
        overrides["plan"] = options.plan and str(Path(options.plan).absolute())
        folders = set(self._by_board.values())
        self._settings = {folder: Settings.load(folder, **overrides) for folder in folders}
        self._repos = {folder: None if options.in_place else Repository.find(folder) for folder in folders}
        self._places: dict[str, Place] = {}

    def of(self, board: str) -> Place:
        if board not in self._places:
            folder = self._by_board.get(board) or self._by_board.get(None)
            if folder is None:
                raise HarnessError(f"No folder is given for the board {board}. Add --dir {board}=PATH.")
            settings, repo = self._settings[folder], self._repos[folder]
            project = Project(repo, board, settings) if repo else None
            if project and not any(place.folder == folder for place in self._places.values()):
                _name_unseen_files(project)
            self._places[board] = Place(folder, settings, project)
        return self._places[board]

    def check(self, granted: list[str]) -> None:
        for board in self._by_board:
            if board is not None and board not in granted:
                boards = ", ".join(granted) or "none"
                raise HarnessError(f"--dir names the board {board}, which is not among this agent's: {boards}.")
        for board in granted:
            self.of(board)


def _name_unseen_files(project: Project) -> None:
    if files := project.unseen_files():
        more = f" and {len(files) - _MOST_NAMED} more" if len(files) > _MOST_NAMED else ""
        named = ", ".join(files[:_MOST_NAMED]) + more
        log.warning("Agents will not see what is uncommitted in %s: %s.", project.repo.top, named)
