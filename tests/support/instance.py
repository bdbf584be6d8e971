"""The real product, run as `dispatcher up` on a data folder and ports of its own.

Tests that share the `instance` fixture keep apart by owner:

    def test_something(instance):
        owner = instance.new_owner()
        agent = owner.json("add_agent", "ada", "--board", "app")
        owner.api.post("/api/cards", json={"board": "app", "title": "One", "labels": ["claimable"]})
        instance.client(agent["token"]).post("/api/me/next", json={"wait": 5})

A test that stops or kills anything takes `own_instance`.
"""

import json
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest

from dispatcher_project.home import Home
from dispatcher_project.processes import end_with_parent
from tests.support import migrated
from tests.support.waiting import wait_until

__all__ = ["Instance", "Owner", "free_port", "wait_until"]

ROOT = Path(__file__).parents[2]
DISPATCHER = [sys.executable, str(ROOT / "manage.py")]
# A harness keeps its worktrees there, and a test's must not end up in the real one.
_STATE = tempfile.TemporaryDirectory(prefix="dispatcher-state-", ignore_cleanup_errors=True)


def free_port():
    """From below the range that outgoing connections use, so that none takes it while a server restarts."""
    while True:
        port = 10000 + secrets.randbelow(20000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def clean_environment():
    """This process's environment, without what points at its own servers or makes every start compile afresh."""
    ours = re.compile(r"DISPATCHER_(?!CACHE)|DATABASE_URL|REDIS_URL|SECRET_KEY|DJANGO_SETTINGS|PYTHONDONTWRITE")
    kept = {name: value for name, value in os.environ.items() if not ours.match(name)}
    return kept | {"XDG_STATE_HOME": _STATE.name}


class Instance:
    #: Under pytest, a folder that all its processes share.
    shared = None

    def __init__(self, folder, *arguments, web_processes=1, env=None, program=DISPATCHER, from_nothing=False):
        """Unless it starts `from_nothing`, a plain instance begins with a copy of an empty database."""
        self._gets_copy = not (from_nothing or arguments or {"DATABASE_URL", "DISPATCHER_HOME"} & {*(env or ())})
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = self.folder / "home"
        self.port, self.flower_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.flower_url = f"http://127.0.0.1:{self.flower_port}"
        self.env = {**clean_environment(), "DISPATCHER_HOME": str(self.home), **(env or {})}
        self.program = program
        self.arguments = [
            *("--port", str(self.port), "--flower-port", str(self.flower_port)),
            *("--web-processes", str(web_processes), *arguments),
        ]
        self.process = None
        self._clients = []

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        for client in self._clients:
            client.close()

    def start(self):
        if self.shared and self._gets_copy and self.program == DISPATCHER and not self.home.exists():
            migrated.copy_into(self.home, self.shared, [*DISPATCHER, "serve", "migrate"], clean_environment())
        starts = self.output.count("Dispatcher is ready")
        with (self.folder / "stdout").open("ab") as output, (self.folder / "stderr").open("ab") as log:
            self.process = subprocess.Popen(
                [*self.program, "up", *self.arguments],
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
                preexec_fn=lambda: end_with_parent(signal.SIGTERM),
            )

        def ready():
            assert self.process.poll() is None, f"`up` ended:\n{self.log}"
            return self.output.count("Dispatcher is ready") > starts

        try:
            wait_until(ready, 150, explain=lambda: self.log)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self, by=signal.SIGTERM):
        """Returns the exit status of `up`."""
        self.process.send_signal(by)
        return self.process.wait(90)

    def restart(self):
        self.stop()
        return self.start()

    def is_ready(self):
        try:
            return httpx2.get(f"{self.url}/readyz", trust_env=False, verify=False).status_code == 200
        except httpx2.TransportError:
            return False

    def wait_until_ready(self):
        wait_until(self.is_ready, every=0.2, explain=lambda: self.log)

    @property
    def output(self):
        """All that `up` has printed, over every start."""
        return self._read("stdout")

    @property
    def log(self):
        """All that `up` and its children have logged: one JSON object a line."""
        return self._read("stderr")

    @property
    def pids(self):
        """By name: postgres, redis, web-1, web-2, worker, jobs, flower."""
        return {name: pid for name, (pid, _) in self._note["processes"].items()}

    @property
    def database_url(self):
        return self._note["environment"]["DATABASE_URL"]

    @property
    def redis_url(self):
        return self._note["environment"]["REDIS_URL"]

    @property
    def operator_key(self):
        return self._note["environment"]["DISPATCHER_OPERATOR_KEY"]

    @property
    def flower_login(self):
        return "admin", self._data.read("flower_password")

    @property
    def admin(self):
        """The owner that the first start made."""
        return Owner(self, **dict(re.findall(r"^  (username|password|token): +(\S+)", self.output, re.MULTILINE)))

    def run(self, *arguments, check=True, **options):
        """Runs a `dispatcher` command against this instance. Options go to subprocess.run."""
        options = {"env": self.env, "cwd": self.folder, "timeout": 150, **options}
        done = subprocess.run([*self.program, *map(str, arguments)], capture_output=True, text=True, **options)
        assert not (check and done.returncode), f"{arguments} failed:\n{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def new_owner(self, name=None, admin=False):
        return Owner(self, **self._add_owner(name or f"owner-{secrets.token_hex(4)}", admin))

    def _add_owner(self, name, admin):
        return self.json("add_owner", name, *["--admin"] * admin)

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Plain HTTP on loopback: loading certificates would be most of a client's cost.
        client = httpx2.Client(base_url=self.url, headers=headers, timeout=70, trust_env=False, verify=False)
        self._clients.append(client)
        return client

    @property
    def _data(self):
        return Home(self.home).demo if "--demo" in self.arguments else Home(self.home)

    @property
    def _note(self):
        return self._data.running()

    def _read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""


@dataclass
class Owner:
    instance: Instance
    username: str
    password: str
    token: str

    def __post_init__(self):
        self.api = self.instance.client(self.token)

    def run(self, command, *arguments, **options):
        return self.instance.run(command, "--owner", self.username, *arguments, **options)

    def json(self, command, *arguments, **options):
        return self.instance.json(command, "--owner", self.username, *arguments, **options)


class SharedInstance(Instance):
    """Runs from its first test to its last, so one process can make the many owners that they need."""

    def __enter__(self):
        self.start()
        self._registrar = subprocess.Popen(
            [*self.program, "shell", "--no-imports", "--command", "from tests.support.registrar import serve; serve()"],
            env=self.env,
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        return self

    def __exit__(self, *_):
        try:
            self._registrar.communicate(timeout=30)
        finally:
            super().__exit__()

    def _add_owner(self, name, admin):
        print(json.dumps([name, admin]), file=self._registrar.stdin, flush=True)
        return json.loads(self._registrar.stdout.readline())


@pytest.fixture(scope="session", autouse=True)
def shared_folder(tmp_path_factory, worker_id):
    own = tmp_path_factory.getbasetemp()
    Instance.shared = own if worker_id == "master" else own.parent


@pytest.fixture(scope="session")
def instance(tmp_path_factory):
    with SharedInstance(tmp_path_factory.mktemp("instance"), web_processes=2) as running:
        yield running


@pytest.fixture
def own_instance(tmp_path):
    with Instance(tmp_path / "instance") as running:
        yield running
