"""A migrated database with no owner, made once for a whole run. Making one is most of an instance's first start."""

import fcntl
import shutil
import subprocess

from dispatcher_project.servers import make_socket_folder
from dispatcher_project.servers.postgres import Postgres


def copy_into(home, shared, migrate, env):
    """`shared` is a folder that all of the run's processes see, and `migrate` the command that migrates."""
    with (shared / "migrated.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / "migrated").exists():
            _make(shared / "migrating", migrate, env)
            (shared / "migrating").rename(shared / "migrated")
    home.mkdir(0o700)
    shutil.copytree(shared / "migrated/postgres", home / "postgres")


def _make(home, migrate, env):
    home.mkdir(0o700, exist_ok=True)
    server = Postgres(home, make_socket_folder())
    try:
        with server.running():
            own = {"DISPATCHER_HOME": str(home), "DATABASE_URL": server.url, "SECRET_KEY": "migrating " * 8}
            subprocess.run(migrate, env=env | own | {"REDIS_URL": f"unix://{home}/none"}, check=True)
    finally:
        shutil.rmtree(server.sockets)
