"""One test's board on a running instance, with its agents and their harnesses."""

import subprocess
from contextlib import ExitStack
from dataclasses import dataclass

import psutil

from tests.support.instance import DISPATCHER, clean_environment, wait_until


@dataclass
class Agent:
    name: str
    token: str
    webhook_secret: str
    api: object


class Project(ExitStack):
    def __init__(self, owner, board, folder):
        super().__init__()
        self.owner, self.board, self.folder, self.instance = owner, board, folder, owner.instance
        self.post("boards", slug=board, context="Keep it tidy.")

    def get(self, path, **query):
        return self.owner.api.get(f"/api/{path}", params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.owner.api.post(f"/api/{path}", json=body).raise_for_status().json()

    def patch(self, path, **body):
        return self.owner.api.patch(f"/api/{path}", json=body).raise_for_status().json()

    def agent(self, name="ada", scope="project_tasks", **fields):
        made = self.post("agents", name=f"{name}-{self.board}", **fields)
        self.post("grants", agent=made["name"], board=self.board, scope=scope)
        return Agent(made["name"], made["token"], made["webhook_secret"], self.instance.client(made["token"]))

    def card(self, title="A card", *labels, **fields):
        return self.post("cards", board=self.board, title=title, labels=["claimable", *labels], **fields)["id"]

    def runs(self, card):
        return [run for run in self.get(f"cards/{card}/runs")["results"] if run["claimed_at"]]

    def ended_run(self, card, number=0):
        ended = lambda: [run for run in self.runs(card) if run["ended_at"]][number:]  # noqa: E731
        return wait_until(ended, explain=lambda: self.log)[0]

    def is_waiting(self, agent):
        return next(
            one["state"] == "waiting" for one in self.get("dispatcher/status")["agents"] if one["name"] == agent.name
        )

    def work(self, agent, script, *options):
        """Starts a harness that runs a shell script."""
        env = {**clean_environment(), "DISPATCHER_URL": self.instance.url, "DISPATCHER_TOKEN": agent.token}
        with (self.folder / "harness.log").open("ab") as log:
            command = [*DISPATCHER, "work", *map(str, options), "--", "sh", "-c", script]
            process = subprocess.Popen(command, env=env, cwd=self.folder, stdin=subprocess.DEVNULL, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    @property
    def log(self):
        return "".join(path.read_text() for path in self.folder.glob("harness.log"))

    def written(self, name):
        """The line that a command has written to that file."""
        path = self.folder / name
        wait_until(lambda: path.exists() and path.read_text().endswith("\n"), explain=lambda: self.log)
        return path.read_text().strip()


def has_ended(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
