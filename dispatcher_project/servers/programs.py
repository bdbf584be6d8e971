"""Finds PostgreSQL and Redis: installed programs first, else conda-forge's, fetched once into a cache."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from glob import glob
from pathlib import Path

from dispatcher_project.errors import OperatorError

OLDEST_POSTGRES = 15
FETCHED_POSTGRES = 17
# Debian, Red Hat and Homebrew keep the server's programs off PATH.
POSTGRES_FOLDERS = ["/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql@*/bin"]


def redis_server() -> Path:
    installed = shutil.which("redis-server") or shutil.which("valkey-server")
    return Path(installed) if installed else fetched("redis-server", 8) / "redis-server"


def postgres(major: int | None = None) -> Path:
    """The folder of PostgreSQL's programs: of that major version, or else of any that is new enough."""
    installed = _installed_postgres()
    if major is None:
        major = max((found for found in installed if found >= OLDEST_POSTGRES), default=FETCHED_POSTGRES)
    return installed.get(major) or fetched("postgresql", major)


@cache
def _installed_postgres() -> dict[int, Path]:
    candidates = [Path(path) for pattern in POSTGRES_FOLDERS for path in glob(f"{pattern}/postgres")]
    if on_path := shutil.which("postgres"):
        candidates.append(Path(on_path).resolve())
    found = {}
    for program in candidates:
        # Root runs PostgreSQL under another account, which cannot reach a copy in root's own home.
        if os.geteuid() == 0 and not all(parent.stat().st_mode & 0o001 for parent in program.parents):
            continue
        if version := re.search(rb"\d+", subprocess.run([program, "--version"], capture_output=True).stdout):
            found[int(version[0])] = program.parent
    return found


def cache_folder() -> Path:
    if chosen := os.environ.get("DISPATCHER_CACHE"):
        return Path(chosen).expanduser().absolute()
    if os.geteuid() == 0:
        return Path("/var/cache/dispatcher")
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "dispatcher"


def fetched(package: str, major: int) -> Path:
    prefix = cache_folder() / f"{package}-{major}"
    if not (prefix / "complete").exists():
        print(f"Fetching {package} {major} from conda-forge into {prefix}", file=sys.stderr)
        # In a process of its own: rattler starts threads, and `up` forks.
        command = [sys.executable, "-P", str(Path(__file__).with_name("fetch.py")), f"{package} {major}.*", str(prefix)]
        outcome = subprocess.run(command, capture_output=True, text=True, umask=0o022)
        if outcome.returncode:
            cause = outcome.stderr.strip().rpartition("\n")[2]
            raise OperatorError(
                f"Could not fetch {package} {major} ({cause}). Install it, or set DATABASE_URL and REDIS_URL."
            )
    return prefix / "bin"
