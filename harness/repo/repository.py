"""The user's repository: its objects and refs. Nothing here writes to their files or their index."""

import os
import re
import time
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from harness.errors import HarnessError
from harness.locks import locked
from harness.repo.git import NETWORK_SECONDS, Git, GitError

OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`
# Git holds a ref's lock file for milliseconds, so one of this age was left by a git that was killed.
STALE_LOCK_SECONDS = 3
COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
AGENT_EMAIL = "agent@dispatcher.invalid"
SAVED = "refs/dispatcher/runs/"


class Commit(NamedTuple):
    commit: str
    tree: str


class Merge(NamedTuple):
    tree: str  # with conflict markers, if there are conflicts
    conflicts: list[str]
    messages: str


class Repository:
    def __init__(self, top: Path, common: Path, hooks: Path, prefix: str) -> None:
        self.top, self.common, self.hooks = top, common, hooks
        self.prefix = prefix  # the card's folder, from the top
        self.git = Git(top)
        self.state = common / "dispatcher"

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """None unless the folder is in a repository that has a commit, and does not ignore the folder."""
        folder = folder.resolve()
        if not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
            return None
        git = Git(folder)
        found = git.run("rev-parse", "--show-toplevel", allow=None)
        if "not a git repository" in found.stderr:
            return None
        if found.returncode:
            raise GitError(f"Git cannot use {folder}: {found.stderr}")
        top = Path(found.stdout.removesuffix("\n"))
        if git.ask("rev-parse", "-q", "--verify", "HEAD") is None:
            return None
        if folder != top and git.ask("check-ignore", "--", str(folder)) is not None:
            return None
        version = git("version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
            raise HarnessError(f"Cards need git 2.38 or later, and this is {version}. Upgrade it, or use --in-place.")
        common = Path(git("rev-parse", "--path-format=absolute", "--git-common-dir"))
        # Our own `core.hooksPath` comes last, after any that the user has set.
        hooks = git.names("config", "-z", "--type=path", "--get-all", "core.hooksPath")[:-1]
        return cls(top, common, top / hooks[-1] if hooks else common / "hooks", git("rev-parse", "--show-prefix"))

    def locked(self) -> AbstractContextManager[None]:
        """Held to move a board's branch, to join its train, and to add a worktree."""
        self.state.mkdir(exist_ok=True)
        return locked(self.state / "lock")

    def uncommitted(self) -> list[str]:
        """Paths, from the top, that differ from HEAD or are untracked."""
        entries = self.git.names("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
        return [entry[3:] for entry in entries]

    def resolve(self, name: str) -> str | None:
        return self.git.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def contains(self, tip: str, *commits: str) -> bool:
        """Whether all the commits are in the tip's history. One that this clone lacks is not."""
        outside = self.git.run("rev-list", "-1", *commits, "--not", tip, "--", allow=None)
        return not (outside.returncode or outside.stdout)

    def commit(self, tree: str, parents: list[str], message: str, env: dict[str, str] | None = None) -> Commit:
        options = [part for parent in parents for part in ("-p", parent)]
        return Commit(self.git("commit-tree", *options, tree, input=message, env=env or self.identity()), tree)

    def identity(self, author: str = "Dispatcher") -> dict[str, str]:
        """The agent is the author. The user is the committer, if git knows who they are."""
        roles = ["AUTHOR"] if self.knows_user else ["AUTHOR", "COMMITTER"]
        fields = {"NAME": author, "EMAIL": AGENT_EMAIL}
        return {f"GIT_{role}_{field}": value for role in roles for field, value in fields.items()}

    def is_agents(self, commit: str) -> bool:
        return self.git.run("log", "-1", "--format=%ae", commit, "--", allow=None).stdout.strip() == AGENT_EMAIL

    @cached_property
    def knows_user(self) -> bool:
        return not self.git.run("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT", allow=None).returncode

    def merge(self, ours: str, theirs: str) -> Merge:
        options = ("--write-tree", "--name-only", "-z", "--allow-unrelated-histories")
        done = self.git.run("merge-tree", *options, ours, theirs, allow=(0, 1))
        names, _, notes = done.stdout.partition("\0\0")
        tree, *conflicts = names.rstrip("\0").split("\0")
        if not tree:
            raise GitError(f"Git could not merge {theirs}: {done.stderr}")
        messages = "".join(note for note in notes.split("\0") if note.startswith("CONFLICT") and note.endswith("\n"))
        # Some conflicts, as between renamed folders, belong to no one file.
        return Merge(tree, conflicts or ["."] * done.returncode, messages)

    def fetch(self, source: str, *refspecs: str) -> str | None:
        """Git's complaint, or None if it worked. Only the refs that are named change."""
        for refspec in refspecs:
            self.clear_stale_lock(refspec.partition(":")[2])
        quiet = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--refmap=")
        arguments = ("-c", "protocol.file.allow=always", "fetch", *quiet, "--", source, *refspecs)
        done = self.git.run(*arguments, allow=None, timeout=NETWORK_SECONDS)
        return (done.stderr or "Git refused.") if done.returncode else None

    def read_file(self, tree: str, path: str) -> str | None:
        found = self.git.run("cat-file", "blob", f"{tree}:{path}", allow=None)
        return None if found.returncode else found.stdout

    def with_file(self, tree: str, path: str, content: str) -> str:
        return self.with_entry(tree, path, None, self.git("hash-object", "-w", "--stdin", input=content))

    def with_entry(self, tree: str | None, path: str, mode: str | None, target: str) -> str:
        """The tree with one entry replaced or added. It reads only the folders on the way, however large the rest."""
        name, _, below = path.partition("/")
        rows = (row.split("\t", 1) for row in (self.git.names("ls-tree", "-z", tree) if tree else []))
        entries = {entry: details.split() for details, entry in rows}
        old_mode, kind, old = entries.get(name, ["100644", "blob", ""])
        if below:
            entries[name] = ["040000", "tree", self.with_entry(old if kind == "tree" else None, below, mode, target)]
        else:
            entries[name] = [mode or old_mode, "commit" if mode == "160000" else "blob", target]
        listing = "".join(f"{' '.join(details)}\t{entry}\0" for entry, details in entries.items())
        return self.git("mktree", "-z", "--missing", input=listing)

    def set_ref(self, ref: str, new: str, old: str | None = None) -> bool:
        """With `old` ("" for a ref that must not exist), a compare-and-swap: False if the ref was something else."""
        for _ in range(2):
            self.clear_stale_lock(ref)
            done = self.git.run("update-ref", "-m", "dispatcher", ref, new, *([] if old is None else [old]), allow=None)
            if not done.returncode:
                return True
            if old is not None and (self.resolve(ref) or "") != old:
                return False
        raise GitError(f"Git could not set {ref}: {done.stderr}")

    def clear_stale_lock(self, ref: str) -> None:
        lock = self.common / f"{ref}.lock"
        with suppress(FileNotFoundError, NotADirectoryError):
            if time.time() - lock.stat().st_mtime > STALE_LOCK_SECONDS:
                lock.unlink()

    def has_hook(self, name: str) -> bool:
        return os.access(self.hooks / name, os.X_OK)
