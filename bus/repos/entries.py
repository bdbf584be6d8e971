"""The `dispatch` entry in a repo's .mcp.json."""

import logging
import re
from enum import StrEnum
from pathlib import Path
from typing import Any

from boards.models import Board
from bus import identity
from bus.models import Repo
from core.errors import Conflict
from harness import git
from harness.config_files import Table, edit_json, edit_text, read_json, table_at
from harness.errors import HarnessError

FILE = ".mcp.json"
SERVERS = "mcpServers"
KEY = "dispatch"
_IGNORE_NOTE = "# It holds a token, put there by `dispatcher link`.\n"
_OUR_URL = re.compile(r"https?://[^\s?#]+/bus/(?:[\w-]+|\$\{\w+\})")

logger = logging.getLogger(__name__)


class State(StrEnum):
    INSTALLED = "installed"
    STALE = "stale"
    CONFLICT = "conflict"
    ABSENT = "absent"


def variable_of(board: Board) -> str:
    """One for each board, so that a value exported for one repo never makes another speak as that project."""
    return "DISPATCHER_BUS_TOKEN_" + re.sub(r"\W", "_", board.slug).upper()


def state_of(repo: Repo) -> State:
    """A file that cannot be read as JSON is a conflict too: only a person can mend it."""
    try:
        entry = entry_in(read_json(Path(repo.path, FILE)))
    except (HarnessError, Conflict):
        return State.CONFLICT
    if entry is None:
        return State.ABSENT
    token = entry["url"].rpartition("/")[2]
    works = token == _placeholder(repo.board) or identity.is_token_of(repo.board_id, token)
    return State.INSTALLED if works and entry["url"] == identity.url_of(token) else State.STALE


def entry_in(document: Table) -> dict[str, str] | None:
    """Our entry, if there is one. Refuses when something else has its place."""
    servers: Any = document.get(SERVERS)
    if servers is None or (isinstance(servers, dict) and KEY not in servers):
        return None
    if not isinstance(servers, dict):
        raise Conflict("conflict", f'"{SERVERS}" in {FILE} is not an object. The file was left unchanged.')
    match servers[KEY]:
        case {"type": "http", "url": str(url), **others} if not others and _OUR_URL.fullmatch(url):
            return servers[KEY]
    raise Conflict("conflict", f'{FILE} has a "{KEY}" entry of another kind. It was left unchanged: rename it first.')


def write(folder: Path, board: Board) -> bool:
    """Points the entry at the board's project. Returns whether it takes the token from the environment."""
    file = folder / FILE
    tracked = git.is_tracked(file)
    if not git.work_tree(file):
        _ignore_in_advance(file)
    elif not tracked:
        git.exclude(file)

    def put(document: Table) -> None:
        entry_in(document)
        # Read under the file's lock, so that of two racing rotations the later one's token stays.
        token = _placeholder(board) if tracked else identity.current_token(board.pk)
        if token is None:
            raise Conflict("rotated", f"The token of '{board.slug}' changed meanwhile. Try again.")
        table_at(document, SERVERS)[KEY] = {"type": "http", "url": identity.url_of(token)}

    edit_json(file, put, private=not tracked)
    return tracked


def _ignore_in_advance(file: Path) -> None:
    """A folder outside git has no `info/exclude`, and a later `git init` and `git add` would commit the token."""
    real = file.resolve()
    rule = _IGNORE_NOTE + "/" + re.sub(r"([\\*?\[ ])", r"\\\1", real.name) + "\n"

    def append(text: str) -> str:
        return text if rule in text else text + ("\n" if text and not text.endswith("\n") else "") + rule

    edit_text(real.with_name(".gitignore"), append)


def remove(folder: Path) -> None:
    def take(document: Table) -> None:
        if entry_in(document):
            del document[SERVERS][KEY]

    edit_json(folder / FILE, take)


def refresh(board: Board) -> None:
    """Mends the stale entries of a board's repos. One that cannot be mended stays stale, and the others go on."""
    for repo in Repo.objects.filter(board=board).select_related("board"):
        try:
            if state_of(repo) == State.STALE:
                write(Path(repo.path), board)
        except (HarnessError, Conflict) as error:
            logger.warning("The bus entry in %s is stale: %s", repo.path, error)


def _placeholder(board: Board) -> str:
    return "${" + variable_of(board) + "}"
