"""The private PostgreSQL and Redis, which listen only on sockets that this user alone can reach."""

import tempfile
from pathlib import Path


def make_socket_folder() -> Path:
    # Not in the data folder or TMPDIR: a socket's whole path must fit in about 100 bytes.
    return Path(tempfile.mkdtemp(prefix="dispatcher-", dir="/tmp"))
