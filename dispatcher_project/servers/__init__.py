"""The private PostgreSQL and Redis, which listen only on sockets that this user alone can reach."""

import os
import stat
import tempfile
from pathlib import Path

from dispatcher_project.errors import Compromised


def make_socket_folder() -> Path:
    # Not in the data folder or TMPDIR: a socket's whole path must fit in about 100 bytes.
    return Path(tempfile.mkdtemp(prefix="dispatcher-", dir="/tmp"))


def keep_socket_folder(folder: Path) -> None:
    """Makes the folder again if a cleaner of temporary files has removed it."""
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode):
        raise Compromised(f"{folder} was removed, and another user has taken its name. Start Dispatcher again.")
