"""The demo's second half: `dispatcher run` builds a real repository, with a script in place of a model."""

import asyncio
import json
import os
import shlex
import shutil
import signal
import sys
from functools import partial
from pathlib import Path

from dispatcher_project.commands.base import DISPATCHER
from dispatcher_project.demo import REPOSITORY_FOLDER, builder
from dispatcher_project.home import Home
from dispatcher_project.processes import end_with_parent
from harness.repo.git import Git

PLAN = """\
# Shop

- [ ] T001 Lay out the package
- [ ] T002 [P] Add the cart
- [ ] T003 [P] Add the sales tax
- [ ] T004 [P] Add the discount
- [ ] T005 [P] Show prices with their currency
- [ ] T006 Print the receipt
"""
_FIRST_TEST = """\
import pathlib
import unittest


class Test(unittest.TestCase):
    def test_there_is_a_plan(self):
        self.assertTrue(pathlib.Path("tasks.md").exists())
"""


async def build(url: str, owner_token: str) -> None:
    folder = Home.chosen().path / REPOSITORY_FOLDER
    if folder.exists():
        return  # This process was restarted.
    if not shutil.which("git"):
        print("The rest of the demo builds a repository, and needs git.", flush=True)
        return
    repo = _make_repo(folder / "shop")
    env = os.environ | {
        "DISPATCHER_URL": url,
        "DISPATCHER_OWNER_TOKEN": owner_token,
        "DISPATCHER_WORKTREES": str(folder / "worktrees"),
        "DISPATCHER_DEMO_MEETING": str(folder),
    }
    env.pop("DISPATCHER_WORKSPACE", None)

    async def dispatcher(*arguments: str) -> int:
        print(f"\n$ dispatcher {shlex.join(arguments)}", flush=True)
        process = await asyncio.create_subprocess_exec(
            *DISPATCHER,
            *arguments,
            cwd=repo,
            env=env,
            stderr=asyncio.subprocess.STDOUT,
            preexec_fn=partial(end_with_parent, signal.SIGKILL),
        )
        return await process.wait()

    print(f"Now a real repository, in {repo}.\nTwo cards will conflict, one will fail the check, and one will ask.")
    run = ("run", "tasks.md", "--agents", "3", "--", sys.executable, "-I", builder.__file__)
    await dispatcher(*run)
    await dispatcher("answer", "T005", builder.ANSWER)
    if await dispatcher(*run) == 0:
        print(f"\nThe repository is built: git -C {shlex.quote(str(repo))} log --stat dispatcher/shop", flush=True)


def _make_repo(repo: Path) -> Path:
    repo.mkdir(parents=True)
    check = shlex.join([sys.executable, "-B", "-m", "unittest"])
    files = {"tasks.md": PLAN, "test_plan.py": _FIRST_TEST, "dispatcher.toml": f"check = {json.dumps(check)}\n"}
    for name, text in files.items():
        (repo / name).write_text(text)
    git = Git(repo, ("-c", "user.name=Dispatcher", "-c", "user.email=demo@dispatcher.invalid"))
    git("init", "--initial-branch=main")
    git("add", "--force", ".")
    git("commit", "--message=Plan the shop")
    return repo
