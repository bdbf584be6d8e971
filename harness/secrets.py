"""Finding secrets in text that is about to leave the machine."""

import json
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

MASK = "[secret]"
LINE_CHARACTERS = 4_000
# How much of a long line is searched. It is far more than is passed on, so a secret across the cut is still whole.
SEARCHED_BYTES = 32_768

_SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|APIKEY|TOKEN(?!S|IZ)|(^|_)(KEY|PASS|PWD|PAT|AUTH|DSN|SALT|COOKIE|WEBHOOK)(_|$)"
)
# These name a secret's place or kind, and not the secret.
_HARMLESS_NAME = re.compile(
    r"^PWD$|^DISPATCHER_CARD_KEY$|^GIT_CONFIG_KEY_|PUBLIC|PUBLISHABLE"
    r"|_(FILE|PATH|DIR|SOCK|NAME|TYPE|METHOD|MODE|HEADER|HOST|DOMAIN|USER|USERNAME|PROVIDER|BACKEND|MODEL|STORE)$"
    r"|_(TTL|EXPIRY|EXPIRES_IN|SECONDS|LIMIT|PREFIX|ALGORITHM|REGION|AUDIENCE|ISSUER)$"
)
# Masking a short word, a small number or a stock password would garble every result that happens to hold it.
_ORDINARY = re.compile(r".{0,5}|\D{6,7}|\d{6,7}|\$\{.*|postgres(ql)?|password|changeme|localhost|development", re.I)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*[=:][ \t]*"""
    r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|(.*?)(?:[ \t]+#.*)?[ \t]*$)""",
    re.MULTILINE,
)
_SAMPLE_FILE = re.compile(r"example|sample|template|dist|defaults", re.IGNORECASE)
# Every shape starts with fixed text, which lets the search skip ahead.
_SHAPES = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        sk-(?=[\w-]{0,80}[0-9A-Z])[\w-]{20,} | [sr]k_(?:live|test)_\w{16,} | whsec_[\w+/=]{24,}
      | gh[pousr]_\w{30,} | github_pat_\w{30,} | glpat-[\w-]{20,} | npm_[A-Za-z0-9]{36} | pypi-AgE[\w-]{40,}
      | hf_[A-Za-z0-9]{30,} | xox[abeprs]-[\w-]{10,} | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{35} | ya29\.[\w-]{30,}
      | ds[a-z]_[\w-]{40,} | eyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}
    )""",
    re.VERBOSE | re.ASCII,
)
_KEY_START = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----")
# A minus sign starts each line in a diff that removes the key.
_KEY_BLOCK = re.compile(
    _KEY_START.pattern + r"(?:(?:\n-|\s|\\[rn]){0,20}[A-Za-z0-9+/=]{16,})+(?:(?:\n-|\s){1,20}[A-Za-z0-9+/=]+$)?", re.M
)
_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{16,}|^[A-Za-z0-9+/=]+$")
_MADE_UP = re.compile("example|xxxxxx", re.IGNORECASE)
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class Masker:
    """Knows the secrets of an environment, and of the `.env` files in some folders."""

    def __init__(self, env: Mapping[str, str], *folders: Path, also: Iterable[str] = ()) -> None:
        # Each value, with where it is from, for a message that must not quote it.
        self._sources: dict[str, str] = dict.fromkeys(filter(None, also), "a Dispatcher token")
        self.folders = list(folders)
        for name, value in env.items():
            self._learn(name, value, f"the value of {name}", in_file=False)
        self.refresh()

    def refresh(self) -> None:
        """Reads the `.env` files again, since setup or the command may have written one."""
        for file in (file for folder in self.folders for file in _env_files(folder)):
            with suppress(OSError):
                for name, *values in _ASSIGNMENT.findall(file.read_text("utf-8-sig", errors="replace")):
                    self._learn(name, "".join(values), f"the value of {name} in {file.name}", in_file=True)
        self._longest_first = sorted(self._sources, key=len, reverse=True)

    def _learn(self, name: str, value: str, source: str, in_file: bool) -> None:
        found = _URL_PASSWORD.findall(value)
        harmless = _HARMLESS_NAME.search(name.upper())
        named = bool(_SECRET_NAME.search(name.upper())) and not os.path.exists(value)
        # An address is a secret only if a key is part of it.
        named = named and ("://" not in value or _looks_random(value))
        if not harmless and (named or (in_file and _looks_random(value))):
            # Output is masked line by line, so each line of a long key must be known by itself.
            found += [line.strip() for line in re.split(r"\n|\\n", value) if not line.startswith("-----")]
        for secret in found:
            if not _ORDINARY.fullmatch(secret):
                self._sources.setdefault(secret, source)
                self._sources.setdefault(json.dumps(secret, ensure_ascii=False)[1:-1], source)

    def mask(self, text: str) -> str:
        for secret in self._longest_first:
            text = text.replace(secret, MASK)
        return _KEY_BLOCK.sub(MASK, _SHAPES.sub(MASK, text))

    def tail(self, output: bytes | bytearray | str, limit: int) -> str:
        """The end of some output, as masked text that the server accepts."""
        text = self.mask(_as_text(output)).rstrip()
        return text if len(text) <= limit else "…" + text[1 - limit :]

    def lines(self, on_line: Callable[[str], object]) -> "Lines":
        return Lines(self, on_line)

    def found_in(self, diff: str) -> list[str]:
        """Says where a unified diff adds a secret, without quoting it."""
        findings: dict[str, None] = {}
        for file in re.split(r"^diff --git ", diff, flags=re.MULTILINE):
            header, _, hunks = file.partition("\n@@")
            added = "\n".join(re.findall(r"^\+(.*)", hunks, re.MULTILINE))
            path = header.rpartition("\n+++ ")[2].removeprefix("b/").strip()
            shaped = (found[0] for shapes in (_SHAPES, _KEY_BLOCK) for found in shapes.finditer(added))
            # A key of many lines is known by its last, as the diff's marks come between them.
            keys = {key.split()[-1]: "what looks like a key" for key in shaped if not _MADE_UP.search(key)}
            for secret, source in (keys | self._sources).items():
                # A password for development is often a word that the code needs too, such as the project's name.
                if re.fullmatch("[a-z]{1,12}", secret):
                    continue
                # A value that was in the file already is being moved, and is no more public than before.
                if secret in added and hunks.count(secret) == added.count(secret):
                    findings[f"{path} would hold {source}"] = None
        return list(findings)


class Lines:
    """Turns output into masked lines. A line is held until it is whole, so a secret split across reads is found."""

    def __init__(self, masker: Masker, on_line: Callable[[str], object]) -> None:
        self._masker = masker
        self._on_line = on_line
        self._unfinished: dict[int, bytes] = {}
        self._in_key = False

    def feed(self, fd: int, data: bytes) -> None:
        *whole, rest = (self._unfinished.get(fd, b"") + data).replace(b"\r", b"\n").split(b"\n")
        self._unfinished[fd] = rest[:SEARCHED_BYTES]
        self.say(b"\n".join(line[:SEARCHED_BYTES] for line in whole))

    def say(self, text: bytes | str) -> None:
        """Passes on text that is whole."""
        text = _as_text(text)
        if self._in_key or "PRIVATE KEY" in text:
            text = "\n".join(map(self._outside_keys, text.split("\n")))
        for line in self._masker.mask(text).split("\n"):
            if line.strip():
                self._on_line(line[:LINE_CHARACTERS])

    def _outside_keys(self, line: str) -> str:
        was_in_key = self._in_key
        self._in_key = (was_in_key or bool(_KEY_START.search(line))) and "-----END" not in line
        return _KEY_LINE.sub(MASK, line) if was_in_key else line

    def close(self) -> None:
        for fd in list(self._unfinished):
            self.feed(fd, b"\n")


def _as_text(output: bytes | bytearray | str) -> str:
    # Encoding replaces the half surrogate pairs that a client's JSON may hold. Colour codes can split a secret.
    data = output.encode(errors="replace") if isinstance(output, str) else output
    return _TERMINAL_CODES.sub("", data.decode(errors="replace")).replace("\0", "\ufffd")


def _env_files(folder: Path | str, depth: int = 2) -> Iterator[Path]:
    """Those of the folder, and of the packages up to two levels below it."""
    with suppress(OSError):
        changed = os.stat(folder).st_mtime
        # A folder that has only just changed may change again without its time showing it.
        listing = _listing if time.time() - changed > 2 else _listing.__wrapped__
        files, folders = listing(str(folder), changed)
        yield from files
        for inner in folders if depth else ():
            yield from _env_files(inner, depth - 1)


@lru_cache(maxsize=50_000)
def _listing(folder: str, changed: float) -> tuple[list[Path], list[str]]:
    """Kept until the folder changes. Each card looks several times, and a large repository has many names to read."""
    files, folders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if name.startswith(".env") or name.endswith(".env"):
                if entry.is_file() and not _SAMPLE_FILE.search(name):
                    files.append(Path(entry))
            elif name[0] != "." and name != "node_modules" and entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
    return files, folders


def _looks_random(value: str) -> bool:
    """A `.env` file also holds hosts, ports and model names, which are short words with marks between them."""
    words = re.findall(r"[A-Za-z0-9]{12,}", value)
    return any(re.search(r"\d", word) and not word.isdecimal() for word in words)
