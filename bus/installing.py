"""The `dispatch` entry in a repo's .mcp.json. `link` writes it on any machine, so this needs no Django."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from harness import git
from harness.config_files import Table, edit_json, read_json, table_at
from harness.errors import HarnessError

FILE = ".mcp.json"
SERVERS = "mcpServers"
KEY = "dispatch"
_OUR_URL = re.compile(r"https?://[^\s?#]+/bus/(?:[\w-]+|\$\{\w+\})")


class State(StrEnum):
    INSTALLED = "installed"
    STALE = "stale"
    CONFLICT = "conflict"
    ABSENT = "absent"


@dataclass(frozen=True)
class Address:
    """Where a board's project is on the bus."""

    base: str
    #: None if there is none yet, or if it was made under another SECRET_KEY.
    token: str | None
    #: The SHA-256 of the token that works.
    digest: str | None


def variable_of(board: str) -> str:
    """One for each board, so that a value exported for one repo never makes another speak as that project."""
    return "DISPATCHER_BUS_TOKEN_" + re.sub(r"\W", "_", board).upper()


def state_in(folder: Path, board: str, address: Address) -> State:
    """A file that cannot be read as JSON is a conflict too: only a person can mend it."""
    try:
        entry = entry_in(read_json(folder / FILE))
    except HarnessError:
        return State.CONFLICT
    if entry is None:
        return State.ABSENT
    token = entry["url"].rpartition("/")[2]
    works = token == _placeholder(board) or hashlib.sha256(token.encode()).hexdigest() == address.digest
    return State.INSTALLED if works and entry["url"] == address.base + token else State.STALE


def entry_in(document: Table) -> dict[str, str] | None:
    """Our entry, if there is one. Refuses when something else has its place."""
    servers: Any = document.get(SERVERS)
    if servers is None or (isinstance(servers, dict) and KEY not in servers):
        return None
    if not isinstance(servers, dict):
        raise HarnessError(f'"{SERVERS}" in {FILE} is not an object. The file was left unchanged.')
    match servers[KEY]:
        case {"type": "http", "url": str(url), **others} if not others and _OUR_URL.fullmatch(url):
            return servers[KEY]
    raise HarnessError(f'{FILE} has a "{KEY}" entry of another kind. It was left unchanged: rename it first.')


def write(folder: Path, board: str, look_up: Callable[[], Address]) -> bool:
    """Points the entry at the board's project. Returns whether it takes the token from the environment."""
    file = folder / FILE
    tracked = git.is_tracked(file)
    if not git.work_tree(file):
        git.ignore_in_advance(file, "It holds a token, put there by `dispatcher link`.")
    elif not tracked:
        git.exclude(file)

    def put(document: Table) -> None:
        entry_in(document)
        # Read under the file's lock, so that of two racing rotations the later one's token stays.
        address = look_up()
        token = _placeholder(board) if tracked else address.token
        if token is None:
            raise HarnessError(f"The token of '{board}' changed meanwhile. Try again.")
        table_at(document, SERVERS)[KEY] = {"type": "http", "url": address.base + token}

    edit_json(file, put, private=not tracked)
    return tracked


def remove(folder: Path) -> None:
    def take(document: Table) -> None:
        if entry_in(document):
            del document[SERVERS][KEY]

    edit_json(folder / FILE, take)


def _placeholder(board: str) -> str:
    return "${" + variable_of(board) + "}"
