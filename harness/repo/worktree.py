"""One worktree, while a job holds its lock: putting a commit in it, and making a commit of what is in it."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import state
from harness.repo import stray_branches, submodules
from harness.repo.git import Git, GitError
from harness.repo.repository import COMMIT_ID, Commit, Repository

SAVED = "refs/dispatcher/runs/"
# Ends the ref of a killed harness's work. No run goes on from that, as it may stop in the middle of a file.
KILLED = "-killed"
# What an interrupted command, or a killed git, leaves in a worktree's own part of the git folder.
_UNFINISHED = ("MERGE_*", "CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG", "BISECT_*", "rebase-*", "sequencer")


class Worktree:
    def __init__(self, repo: Repository, slot: Path, lock: int) -> None:
        self.repo, self.slot, self._lock = repo, slot, lock
        self.top = slot / "checkout" / (repo.top.name or "repo")
        self.folder = self.top / repo.prefix
        self.notes = state.read(slot / "notes")
        # The tree that the files are known to be, from a snapshot until the next `place`. Nothing runs in between.
        self._staged: str | None = None

    def note(self, **notes: Any) -> None:
        self.notes |= notes
        state.write(self.slot / "notes", self.notes)

    def release(self) -> None:
        os.close(self._lock)

    @property
    def git(self) -> Git:
        # Both are named, or a command that deleted `.git` would send our resets to a repository further up.
        options = [f"--git-dir={self._git_dir}", f"--work-tree={self.top}"]
        if self.notes.get("ignores"):
            options += ["-c", f"core.excludesFile={self.slot / 'ignore'}"]
        return Git(self.top, tuple(options), (self._lock,))

    def is_sound(self) -> bool:
        back_link = self._git_dir / "gitdir"
        if not (self.notes.get("git_dir") and self.top.is_dir() and back_link.is_file()):
            return False
        return (self._git_dir / back_link.read_text().removesuffix("\n")).resolve() == self.top / ".git"

    def create(self) -> None:
        self.notes = {}
        self.note()
        remove(self.top.parent)
        # Forced twice, it replaces what git remembers of an earlier worktree at this path.
        with self.repo.locked():
            git = replace(self.repo.git, holds=(self._lock,))
            git("worktree", "add", "-q", "-f", "-f", "--detach", "--no-checkout", str(self.top), "HEAD")
        self.note(git_dir=Git(self.top)("rev-parse", "--absolute-git-dir"))

    def place(self, commit: str, head: str | None = None) -> None:
        """Makes the files exactly the commit's, apart from ignored ones. With `head`, they are changes on top of it."""
        self._mend()
        staged, self._staged = self._staged, None
        if staged and staged == self.repo.tree_of(commit):
            # This spares a look at every file, which is most of a card's cost in a large repository.
            self.set_head(commit)
        else:
            self.git("checkout", "-q", "-f", "--detach", commit)
        self.git("clean", "-ffdq")
        submodules.check_out(self.git, self.repo.top)
        if head:
            self.set_head(head)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._head_log.unlink(missing_ok=True)

    def set_head(self, commit: str) -> None:
        self.git("update-ref", "--no-deref", "HEAD", commit)

    def snapshot(self, base: Commit, run: str, message: str) -> Commit:
        """All that the command left or committed, as one commit on `base`."""
        self._mend()
        tree, head = self._write_tree(base), self._head() or base.commit
        self._staged = tree
        if head != base.commit:
            # The command may have gone to another branch, which lacks the board's work. A merge keeps both.
            tree = self.repo.merge(base.commit, self.repo.commit(tree, [head], message).commit).tree
        if self._head_log.exists() or self._head(detached=True) is None:
            self.set_head(head)
            undone = stray_branches.restore(self.repo, self._head_log)
            for number, commit in enumerate(commit for commit in undone if not self.repo.contains(head, commit)):
                self.repo.set_ref(f"{SAVED}{run}-branch-{number + 1}", commit)
            self._head_log.unlink(missing_ok=True)
        return base if tree == base.tree else self.repo.commit(tree, [base.commit], message)

    def save_submodules(self, base: str, run: str) -> dict[str, str]:
        """Keeps the changes inside submodules, which cannot land. Gives the ref for each one's path."""
        saved = {}
        for number, (path, inner) in enumerate(submodules.changed(self.git, base), 1):
            inner("add", "-A")
            commit = inner("commit-tree", "-p", "HEAD", "-m", path, inner("write-tree"), env=self.repo.identity())
            saved[path] = f"{SAVED}{run}-submodule-{number}"
            fetching = ("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            self.repo.git("-c", "protocol.file.allow=always", *fetching, str(inner.folder), f"+{commit}:{saved[path]}")
        return saved

    def _write_tree(self, base: Commit) -> str:
        added = self.git.run("add", "-A", allow=None)
        if added.returncode or "embedded git repository" in added.stderr:
            self._add_nested_repositories()
        # A new project has no .gitignore yet, and cards that run its tests would conflict over Python's compiled files.
        new = ("diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", base.tree)
        if compiled := self.git(*new, "--", ":(glob)**/__pycache__/*.pyc"):
            self.git("update-index", "--force-remove", "-z", "--stdin", input=compiled)
        return self.git("write-tree")

    def _add_nested_repositories(self) -> None:
        """Tools that start a project often run `git init`. Git would then record a link, and none of the files."""
        links = [row.partition("\t")[2] for row in self.git.names("ls-files", "-z", "--stage") if row[:6] == "160000"]
        nested = set(links) - set(submodules.paths(self.git))
        self.git("update-index", "--force-remove", "--", *(path for path in nested if any((self.top / path).iterdir())))
        while found := [n for n in self.git.names("ls-files", "-z", "--others", "--exclude-standard") if n[-1] == "/"]:
            for name in found:
                remove(self.top / name / ".git")
        added = self.git.run("add", "-A", allow=None)
        if added.returncode:
            raise UnreadableWork(added.stderr)

    def _head(self, detached: bool = False) -> str | None:
        written = (self._git_dir / "HEAD").read_text().strip()
        if COMMIT_ID.fullmatch(written):
            return written
        return None if detached else self.git.ask("rev-parse", "-q", "--verify", "HEAD")

    def _mend(self) -> None:
        """Only the holder of this worktree's lock runs git in it, so any lock file of git's is stale."""
        for pattern in ("*.lock", *_UNFINISHED):
            for leftover in self._git_dir.glob(pattern):
                remove(leftover)
        link, content = self.top / ".git", os.fsencode(f"gitdir: {self._git_dir}\n")
        if not (link.is_file() and link.read_bytes() == content):
            remove(link)
            self.top.mkdir(parents=True, exist_ok=True)
            link.write_bytes(content)

    @property
    def _git_dir(self) -> Path:
        return Path(self.notes.get("git_dir") or self.slot / "missing")

    @property
    def _head_log(self) -> Path:
        return self._git_dir / "logs/HEAD"


class UnreadableWork(GitError):
    """The command left something that git cannot commit."""


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        # Go, for one, makes the folders of its module cache read-only.
        path.chmod(0o700)
        for parent, names, _ in os.walk(path):
            for folder in (Path(parent, name) for name in names):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
