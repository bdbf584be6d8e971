import os
import pwd
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psycopg

from dispatcher_project.processes import works_in
from dispatcher_project.servers import keep_socket_folder, programs
from dispatcher_project.servers.base import Server

CHARACTER_RULES = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
SETTINGS = {
    "listen_addresses": "",
    "port": "5432",
    "fsync": "on",
    "max_connections": "300",
    # The system's own cache holds the rest, and gives it back when memory is short.
    "shared_buffers": "32MB",
    # A long job leaves its writing to the background processes, which have another core.
    "wal_buffers": "4MB",
    "bgwriter_delay": "10ms",
    "bgwriter_lru_maxpages": "1000",
    "bgwriter_lru_multiplier": "4",
    # Only serializable transactions take these locks, and we run none.
    "max_pred_locks_per_transaction": "10",
    # Compiling a query takes longer than any of ours runs.
    "jit": "off",
    "random_page_cost": "1.1",
    # Statements and error details quote users' data.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_min_messages": "fatal",
    "log_checkpoints": "off",
}
# This also serves long jobs. It goes in postgresql.conf, where ALTER SYSTEM can override it, as the fault trial does.
_WAL_WRITER_DELAY = "\nwal_writer_delay = 10ms\n"


class Postgres(Server):
    name = "postgres"
    stop_signal = signal.SIGINT  # Its "fast" shutdown, which does not wait for clients to leave.

    @property
    def url(self) -> str:
        return f"postgres:///postgres?host={self.sockets}/postgres&port=5432&user=dispatcher"

    @property
    def socket(self) -> Path:
        return self.sockets / "postgres" / ".s.PGSQL.5432"

    @property
    def data(self) -> Path:
        return self.folder / "postgres"

    def spawn(self) -> subprocess.Popen[bytes]:
        keep_socket_folder(self.sockets)
        if not self.data.exists():
            self._initialise()
        if _WAL_WRITER_DELAY not in (self.data / "postgresql.conf").read_text():
            with (self.data / "postgresql.conf").open("a") as file:
                file.write(_WAL_WRITER_DELAY)
        binaries = programs.postgres(major=int((self.data / "PG_VERSION").read_text()))
        with _unprivileged(self.data, self.sockets / "postgres") as ((data, sockets), options):
            settings = [f"--{name}={value}" for name, value in SETTINGS.items()]
            command = [binaries / "postgres", "-D", data, "-k", sockets, *settings]
            return self.launch(command, env={"LC_ALL": "C", **self._stale_lock()}, **options)

    def answers(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True

    def _initialise(self) -> None:
        # Built aside, so that an interrupted first start leaves nothing that looks like data.
        draft = self.folder / "postgres.new"
        shutil.rmtree(draft, ignore_errors=True)
        initdb = programs.postgres() / "initdb"
        text = ["--encoding=UTF8", "--locale=C", f"--lc-ctype={CHARACTER_RULES}"]
        with _unprivileged(draft) as ((data,), options):
            command = [initdb, "-D", data, "--username=dispatcher", "--auth-local=trust", "--auth-host=reject", *text]
            if self.launch(command, env={"LC_ALL": "C", "TZ": "UTC"}, **options).wait():
                raise self.failure()
        draft.rename(self.data)

    def _stale_lock(self) -> dict[str, str]:
        """PostgreSQL takes any process with the id in its lock file for a server, even a zombie or another program."""
        lock = self.data / "postmaster.pid"
        pid = lock.read_text().partition("\n")[0] if lock.exists() else ""
        if not pid.isdigit() or works_in(int(pid), self.data):
            return {}
        # This excuses that one id. Deleting the file would also skip the check for backends that still run.
        return {"PG_GRANDPARENT_PID": pid}


@contextmanager
def _unprivileged(*folders: Path) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """Make the folders. Give the paths by which PostgreSQL reaches them, and the options to start it with.

    PostgreSQL refuses to run as root, and no other account can pass through a parent such as /root. So root hands
    it the folders already open, and their parents stay closed to everyone.
    """
    for folder in folders:
        folder.mkdir(0o700, exist_ok=True)
    if os.geteuid() != 0:
        yield [str(folder) for folder in folders], {}
        return
    try:
        account = pwd.getpwnam("postgres")
    except KeyError:
        account = pwd.getpwnam("nobody")
    with ExitStack() as stack:
        descriptors = []
        for folder in folders:
            if folder.stat().st_uid != account.pw_uid:
                for path in [*folder.rglob("*"), folder]:
                    os.lchown(path, account.pw_uid, account.pw_gid)
            descriptors.append(os.open(folder, os.O_RDONLY))
            stack.callback(os.close, descriptors[-1])
        options = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": [], "cwd": "/"}
        yield [f"/proc/self/fd/{descriptor}" for descriptor in descriptors], {**options, "pass_fds": descriptors}
