"""Edits to other programs' config files: locked, atomic, and keeping every value that was not meant to change."""

import fcntl
import json
import os
import re
import stat
import tempfile
import tomllib
import uuid
from collections import UserString
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.errors import HarnessError

Table = MutableMapping[str, Any]
Change = Callable[[Table], object]


class ConfigError(HarnessError):
    """The file could not be edited, and is as it was."""


def read_json(path: Path) -> Table:
    """The file's top-level object, which is empty if the file is missing."""
    with _or_unchanged(path):
        return _parse_json(_read(path))


def read_toml(path: Path) -> Table:
    """As `read_json`."""
    with _or_unchanged(path):
        return tomllib.loads(_read(path))


def edit_json(path: Path, change: Change, *, private: bool = False) -> bool:
    """Let `change` alter the file's top-level object. Returns whether the file was written."""

    def rewrite(text: str) -> str:
        document = _parse_json(text)
        change(document)
        return text if document == _parse_json(text) else _format_json(document, like=text)

    return edit_text(path, rewrite, private=private)


def edit_toml(path: Path, change: Change, *, private: bool = False) -> bool:
    """As `edit_json`. Comments and layout survive."""
    import tomlkit

    def rewrite(text: str) -> str:
        wanted = tomllib.loads(text)
        change(wanted)
        if wanted == tomllib.loads(text):
            return text
        change(document := tomlkit.parse(text))
        # Next to dotted keys, tomlkit can put a new table where it swallows the lines that follow.
        if tomllib.loads(edited := tomlkit.dumps(document)) != wanted:
            raise ValueError("its layout cannot take the edit without changing other settings")
        return edited

    return edit_text(path, rewrite, private=private)


def table_at(document: Table, key: str) -> Table:
    """The object under `key`, made if missing."""
    if document.get(key) is None:
        document[key] = {}
    if not isinstance(document[key], MutableMapping):
        raise ValueError(f'"{key}" is not an object')
    return document[key]


def edit_text(path: Path, rewrite: Callable[[str], str], *, private: bool = False) -> bool:
    """Replace the file's text ("" if it is missing) with `rewrite(text)`, which raises ValueError to refuse.

    A symbolic link is followed and stays a link. A new or `private` file can be read by its owner alone.
    """
    target = Path(os.path.realpath(path))
    with _or_unchanged(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with _locked(target.parent):
            before = _read(target)
            after = rewrite(before)
            if after != before:
                _replace(target, after, private)
            elif private and target.exists():
                target.chmod(0o600)
            return after != before


@contextmanager
def _or_unchanged(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RecursionError) as error:
        raise ConfigError(f"{path} was left unchanged: {error}") from error


def _read(path: Path) -> str:
    return path.read_bytes().decode("utf-8-sig") if path.exists() else ""


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    # The file itself is about to be replaced, and a lock file would be litter in someone's repository.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _replace(target: Path, text: str, private: bool) -> None:
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with open(descriptor, "wb") as file:
            # Half a surrogate pair, which JavaScript programs do save, goes back as the escape it came from.
            file.write(text.encode(errors="backslashreplace"))
            file.flush()
            os.fsync(descriptor)
        old = (target if target.exists() else target.parent).stat()
        if os.geteuid() == 0:
            os.chown(draft, old.st_uid, old.st_gid)
        if target.exists() and not private:
            os.chmod(draft, stat.S_IMODE(old.st_mode))
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)


def _parse_json(text: str) -> dict[str, Any]:
    try:
        document = json.loads(text.rstrip() or "{}", parse_float=UserString, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        if text.startswith(("//", "/*"), error.pos):
            raise ValueError(f"it has a comment on line {error.lineno}, which rewriting would lose") from error
        raise ValueError(f"it is not valid JSON ({error.msg}, at line {error.lineno} column {error.colno})") from error
    if not isinstance(document, dict):
        raise ValueError("it does not hold a JSON object")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f'the key "{key}" appears twice in one object, and rewriting would lose one')
        table[key] = value
    return table


def _format_json(document: Table, like: str) -> str:
    indent = re.search(r"^[ \t]+(?=\")", like, re.MULTILINE)
    # A number with a point or an exponent is kept as it was typed, and travels as a marked string.
    mark = uuid.uuid4().hex
    text = json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False, default=lambda n: f"{mark}{n}")
    text = re.sub(f'"{mark}([^"]*)"', r"\1", text) + "\n"
    return text.replace("\n", "\r\n") if "\r\n" in like else text
