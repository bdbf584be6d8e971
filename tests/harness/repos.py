"""A board with a real repository. Each card's work is a shell script of its own."""

import subprocess

from tests.connecting.project import Project
from tests.support.instance import DISPATCHER, clean_environment, wait_until

# The prompt is kept, and `$TURN` counts the card's turns.
COMMAND = """
K=$DISPATCHER_CARD_KEY; echo >> "$OUT/$K.turns"; TURN=$(($(wc -l < "$OUT/$K.turns")))
cat > "$OUT/$K.prompt"
mark() { echo > "$OUT/$1"; }
await() { until [ -e "$OUT/$1" ]; do sleep 0.02; done; }
. "$OUT/$K.sh"
"""
# As on a machine where git has never been set up.
NO_GIT_CONFIG = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *arguments):
    options = ["-c", "user.name=User", "-c", "user.email=user@example.com", "-c", "protocol.file.allow=always"]
    env = clean_environment() | NO_GIT_CONFIG
    done = subprocess.run(["git", *options, *map(str, arguments)], cwd=folder, env=env, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout.strip()


def commit(folder, files, message="By the user"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", "--", *files)
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


def new_repo(folder, files):
    folder.mkdir(parents=True)
    git(folder, "init", "-qb", "main")
    commit(folder, files, "Start")
    return folder


class Board(Project):
    def __init__(self, owner, board, folder):
        super().__init__(owner, board, folder)
        self.repo = new_repo(folder / "my repo", {"README": "Hello\n", ".gitignore": ".env\ndeps/\n"})
        self.branch = f"dispatcher/{board}"

    def task(self, key, script, *labels, title=None):
        (self.folder / f"{key}.sh").write_text(script)
        return self.card(title or f"Do {key}", *labels, key=key)

    def harness(self, *options, agent=None, cwd=None, env=None, command=("--", "sh", "-c", COMMAND)):
        agent = agent or self.agent(f"a{len(self._exit_callbacks)}", max_concurrent=8)
        env = {
            **clean_environment(),
            **NO_GIT_CONFIG,
            "DISPATCHER_URL": self.instance.url,
            "DISPATCHER_TOKEN": agent.token,
            "DISPATCHER_WORKTREES": str(self.folder / "work trees"),
            "OUT": str(self.folder),
            **(env or {}),
        }
        with (self.folder / "harness.log").open("ab") as log:
            argv = [*DISPATCHER, "work", *map(str, options), *command]
            process = subprocess.Popen(argv, env=env, cwd=cwd or self.repo, stdin=subprocess.DEVNULL, stderr=log)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def until(self, condition, seconds=60, every=0.1):
        return wait_until(condition, seconds, every=every, explain=lambda: self.log)

    def until_done(self, *cards, status="done"):
        for card in cards:
            self.until(lambda card=card: self.get(f"cards/{card}")["status"] == status)

    def needs(self, kind):
        items = self.get("dispatcher/status")["needs_a_person"]
        return [item for item in items if item["kind"] == kind and self.board in str(item)]

    def mark(self, name):
        (self.folder / name).write_text("\n")

    def prompt(self, key):
        return (self.folder / f"{key}.prompt").read_text()

    def turns(self, key):
        return (self.folder / f"{key}.turns").read_text().count("\n")

    def git(self, *arguments):
        return git(self.repo, *arguments)

    def show(self, path, ref=None):
        return self.git("show", f"{ref or self.branch}:{path}")

    def files(self, ref=None):
        return set(self.git("ls-tree", "-r", "--name-only", ref or self.branch).splitlines()) - {"README", ".gitignore"}

    def landed(self):
        """The keys of the cards on the branch, in the order of landing."""
        subjects = self.git("log", "--reverse", "--format=%s", "--grep=^Dispatcher-Card:", self.branch)
        return [subject.partition(":")[0] for subject in subjects.splitlines()]

    def tips(self):
        """Every commit that was ever the tip."""
        return self.git("log", "-g", "--format=%H", self.branch).split()

    def checkout_state(self):
        """All that is the user's own."""
        files = {
            path: path.read_bytes() for path in self.repo.rglob("*") if path.is_file() and ".git" not in path.parts
        }
        own = [(self.repo / ".git" / name).read_bytes() for name in ("HEAD", "index", "config")]
        refs = [line for line in self.git("for-each-ref").splitlines() if "/dispatcher/" not in line]
        return files, own, refs
