"""A small Python repository, an owner's board for it, and harnesses that run the real clients there."""

import re
import subprocess

from tests.clients.model import require
from tests.clients.steps import Shell, Write, done
from tests.connecting.project import Project
from tests.support.instance import DISPATCHER, wait_until

CHECK = "python -m unittest -q"
FILES = {
    ".gitignore": "__pycache__\n.env\n",
    "dispatcher.toml": f'check = "{CHECK}"\ncopy = [".env"]\n',
    "step_0.py": "VALUE = 0\n",
    "test_step_0.py": "import unittest\nimport step_0\n\n\nclass Test(unittest.TestCase):\n"
    "    def test(self):\n        self.assertEqual(step_0.VALUE, 0)\n",
}


def step_of(call):
    """The number in the title of the card that the model was given."""
    return int(re.search(r"# Your card.*?Build step (\d+)", call.history, re.DOTALL)[1])


def build(call, on=0):
    """Does the card properly. Its test passes only where the step that it builds on is there too."""
    n = step_of(call)
    test = FILES["test_step_0.py"].replace("step_0", f"step_{n}").replace(", 0)", f", {n})")
    code = f"import step_{on}\n\nVALUE = step_{on}.VALUE + {n - on}\n"
    return [Write(f"step_{n}.py", code), Write(f"test_step_{n}.py", test), Shell(CHECK), done(f"Built step {n}.")]


class Team(Project):
    def __init__(self, owner, model, folder, board="app", files=FILES):
        super().__init__(owner, board, folder)
        self.model, self.repo = model, folder / "my repo"
        self.env = {**model.environment(folder / "home"), "DISPATCHER_URL": owner.instance.url}
        self.patch("dispatcher/config", enabled=True, retry_seconds=1)
        self.repo.mkdir()
        for name, content in files.items():
            (self.repo / name).write_text(content)
        self.git("init", "-b", "main")
        self.git("add", ".")
        self.git("-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "-m", "Begin")

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.repo, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def steps(self, count, chained=False):
        waits = lambda n: [f"blocked-on:s{n - 1}"] * (chained and n > 1)  # noqa: E731
        return [self.card(f"Build step {n}", *waits(n), key=f"s{n}") for n in range(1, count + 1)]

    def start(self, agent, command, *options):
        """Starts `dispatcher work`. Heartbeats come every three seconds."""
        argv = command.split()
        require(argv[0])
        with (self.folder / "harness.log").open("ab") as log:
            process = subprocess.Popen(
                [*DISPATCHER, "work", "--lease", "9", *options, "--", *argv],
                env={**self.env, "DISPATCHER_TOKEN": agent.token},
                cwd=self.repo,
                stdin=subprocess.DEVNULL,
                stderr=log,
            )
        self.callback(process.wait)
        self.callback(process.terminate)
        return process

    def until(self, condition):
        return wait_until(condition, 120, every=0.2, explain=lambda: self.log)

    def finished(self, card):
        """Waits until the card is done, and gives its runs."""
        self.until(lambda: self.get(f"cards/{card}")["status"] == "done")
        return self.runs(card)

    def needs(self, kind):
        return [item for item in self.get("dispatcher/status")["needs_a_person"] if item["kind"] == kind]

    def lines(self, card, **query):
        return [line["text"] for line in self.get(f"cards/{card}/log", **query)["lines"]]

    def landed(self):
        """The subjects of the cards' commits, oldest first."""
        branch = f"dispatcher/{self.board}"
        return self.git("log", "--reverse", "--format=%s", "--grep=^Dispatcher-Card:", branch).splitlines()
