import json
import subprocess
import sys

from tests.support.instance import DISPATCHER, clean_environment

#: An agent that writes a file named after its card. A card's title can make it do otherwise.
AGENT = """
import os, pathlib, sys, time
key, prompt = os.environ["DISPATCHER_CARD_KEY"], sys.stdin.read()
assert not os.environ.get("DISPATCHER_OWNER_TOKEN")
print("Working on", key, file=sys.stderr, flush=True)
if key == os.environ.get("ASKS") and "PostgreSQL" not in prompt:
    sys.exit(print("Which database?\\nDISPATCHER: question"))
file = pathlib.Path(key + ".txt")
file.write_text((file.read_text() if file.exists() else "") + "work\\n")
if key == os.environ.get("HANGS"):
    pathlib.Path(os.environ["HOME"], "hanging").touch()
    time.sleep(120)
print("Wrote", file)
"""
PROGRAM = ("--", sys.executable, "-I", "-S", "-c", AGENT)


class Laptop:
    """A machine with an empty home folder and one repository."""

    def __init__(self, folder, repo="My Shop", **env):
        self.home, self.repo = folder / "home", folder / repo
        self.home.mkdir(parents=True)
        self.repo.mkdir()
        inherited = {name: value for name, value in clean_environment().items() if not name.startswith("XDG_")}
        self.env = {**inherited, "HOME": str(self.home), **env}
        self.git("init", "-b", "main")
        self.git("config", "user.name", "Ada")
        self.git("config", "user.email", "ada@example.com")
        self.commit("README.md", "A shop.\n")

    def git(self, *arguments):
        return self.shell("git", *arguments).stdout.strip()

    def commit(self, name, text):
        (self.repo / name).write_text(text)
        self.git("add", name)
        self.git("commit", "-m", f"Add {name}")

    def shell(self, *argv, status=0, input="", **env):
        done = subprocess.run(
            argv, cwd=self.repo, env=self.env | env, input=input, capture_output=True, text=True, timeout=150
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def run(self, *arguments, **options):
        return self.shell(*DISPATCHER, *arguments, **options)

    def json(self, command, *arguments, **options):
        return json.loads(self.run(*command.split(), "--json", *arguments, **options).stdout)

    def start(self, *arguments, **env):
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([*DISPATCHER, *arguments], cwd=self.repo, env=self.env | env, text=True, **pipes)
