"""Times each call of survey_calls.txt in a small and a large workspace, and counts its SQL statements."""

import re
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path
from string import Template
from typing import Any

import orjson
import psutil
import psycopg

from benchmarks import survey_data
from tests.support.instance import Instance, Owner, wait_until

CALLS = [line for line in Path(__file__).with_name("survey_calls.txt").read_text().splitlines() if line[:1].isalpha()]
_COUNT = "SELECT sum(calls)::int FROM pg_stat_statements(false)"
_TASKS = """
import sys
from django.contrib.auth.models import User
from dispatch_queue import tasks
for name, owner in map(str.split, sys.stdin):
    getattr(tasks, name)(*[User.objects.get(username=owner).pk] if name == "sweep" else [])
    print(flush=True)
"""


class Calls:
    """Turns a line into a function that makes its call. What the line needs first is done at once."""

    def __init__(self, owner: Owner, known: dict[str, Any], size: int, shell: Any) -> None:
        self.owner, self.known, self.shell = owner, known, shell
        self.clients = {name: owner.instance.client(known[name]) for name in ("worker", "reviewer")}
        self.clients["operator"] = owner.instance.client(f"dsl_{owner.instance.operator_key}.{owner.username}")
        known["url"] = owner.instance.url
        self.numbers, self.claims = defaultdict(partial(count, 1)), {}
        known["an_hour_ago"] = f"{datetime.now(UTC) - timedelta(hours=1):%FT%TZ}"
        known["diff"] = orjson.dumps(survey_data.diff(size)).decode()
        self.browser = owner.instance.client()
        self.browser.get("/admin/login/")
        self._send(self.browser, "POST", "/admin/login/", {"username": owner.username, "password": owner.password})

    def prepare(self, line: str) -> Callable[[], object]:
        self.line = line
        self.who, rest = re.fullmatch(r"(?:(worker|reviewer|operator) )?(.*)", line).groups()
        verb, _, rest = Template(rest).substitute(self).partition(" ")
        if verb == "dispatcher":
            return partial(self.owner.instance.run, *rest.split(), "--owner", self.owner.username)
        if verb == "local":
            return partial(self.owner.instance.run, *rest.split(), input=self.owner.token)
        if verb == "task":
            return partial(self._task, rest)
        path, _, body = rest.partition(" ")
        fields = orjson.loads(body) if body else None
        if verb == "tool":
            verb, path, fields = "POST", "/mcp", survey_data.tool(path, fields)
        client = self.browser if path.startswith("/admin/") else self.clients.get(self.who, self.owner.api)
        return partial(self._send, client, verb, path, fields)

    def __getitem__(self, name: str) -> Any:
        if name in ("claim", "idle"):
            agent = self.clients[self.who]
            for claim in agent.get("/api/me/inbox").json()["claims"]:
                survey_data.call(agent, f"cards/{claim['card']['id']}/release", run=claim["run"], blameless=True)
            if name == "idle":
                return ""
            claim = survey_data.call(agent, "me/next" if self.who == "reviewer" else f"cards/{self['a_todo']}/claim")
            self.known["run"] = claim["run"]
            return claim["card"]["id"]
        if name in survey_data.FRESH:
            return survey_data.FRESH[name](self.owner, self.clients["worker"], self.known)
        if name.startswith("a_"):
            return f"{self.known[name[2:]]}-{next(self.numbers[name])}"
        return next(self.numbers[self.line]) if name == "n" else self.known[name]

    def _send(self, client: Any, method: str, path: str, fields: Any) -> None:
        if client is self.browser:
            headers = {"X-CSRFToken": client.cookies["csrftoken"]}
            answer = client.request(method, path, data=fields, headers=headers, follow_redirects=method == "GET")
            if (onward := answer.headers.get("location", "")).startswith("/admin/job/"):
                wait_until(lambda: client.get(onward).is_redirect, every=0.02)
        else:
            answer = client.request(method, path, json=fields)
        if (
            answer.is_error
            or b'"isError":true' in answer.content
            or (method == "POST" and b"notice bad" in answer.content)
        ):
            raise RuntimeError(f"{method} {path}: {answer.status_code} {answer.text[:500]}")

    def check_page(self) -> None:
        """A form that is refused still leads on to a page, which then says so."""
        if "POST /admin/" in self.line and '"toast error"' in (text := self.browser.get("/admin/appearance/").text):
            raise RuntimeError(f"{self.line}: {text.partition('toast error')[2][:500]}")

    def _task(self, name: str) -> None:
        print(name, self.owner.username, file=self.shell.stdin, flush=True)
        if not self.shell.stdout.readline():
            raise RuntimeError(f"The task {name} failed.")


def measure(calls: Calls, line: str, database: psycopg.Connection[Any]) -> tuple[float, int]:
    """The median time of up to five calls, and the fewest statements that one of them took."""
    seconds, statements = [], []
    while len(seconds) < 5 and sum(seconds) < 0.2:
        call = calls.prepare(line)
        before, began = database.execute(_COUNT).fetchone()[0], time.perf_counter()
        call()
        seconds.append(time.perf_counter() - began)
        statements.append(database.execute(_COUNT).fetchone()[0] - before - 1)
        calls.check_page()
    return statistics.median_low(seconds), min(statements)


def start(stack: ExitStack, instance: Instance) -> tuple[psycopg.Connection[Any], Any]:
    """Gives a connection that counts statements, and a process that runs tasks. The workers' own would count too."""
    with psycopg.connect(instance.database_url, autocommit=True) as database:
        database.execute("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements")
        database.execute("CREATE EXTENSION IF NOT EXISTS pg_stat_statements")
    instance.restart()
    (worker := psutil.Process(instance.pids["worker"])).suspend()
    stack.callback(worker.resume)
    command = [*instance.program, "shell", "--no-imports", "--command", _TASKS]
    shell = subprocess.Popen(command, env=instance.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    return stack.enter_context(psycopg.connect(instance.database_url, autocommit=True)), stack.enter_context(shell)


def rows(large: int) -> list[tuple[str, str, str]]:
    """On an instance of its own, so that the small workspace lies in small tables."""
    with tempfile.TemporaryDirectory() as folder, Instance(folder) as instance, ExitStack() as stack:
        database, shell = start(stack, instance)
        found = []
        for size in (1, large):
            owner = instance.new_owner(admin=True)
            calls = Calls(owner, survey_data.furnish(owner, size), size, shell)
            found.append([measure(calls, line, database) for line in CALLS])
    return [
        (f"`{line}`", f"{a * 1000:,.0f} and {b * 1000:,.0f} ms, {few:,} and {many:,} statements", f"{b / a:.1f} times")
        for line, (a, few), (b, many) in zip(CALLS, *found, strict=True)
    ]
