"""One worktree, while a job holds its lock: putting a commit in it, and making a commit of what is in it."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import state
from harness.repo import gitlinks, stray_branches, submodules
from harness.repo.git import NO_PROMPTS, Git
from harness.repo.leftovers import clear_unfinished, remove
from harness.repo.repository import COMMIT_ID, SAVED, Commit, Repository
from harness.repo.snapshots import Snapshot

# Git has no switch for this. But `git stash` alone reads this setting, and quotes a bad value as it refuses to run.
_NO_STASH = "[stash]\n\tshowStat = Dispatcher turns git stash off here, as worktrees share the stash. Commit instead.\n"
# Git tries each path that it is given on each file, so with more than this a plain search is quicker.
_MOST_PATHS = 100


class Worktree:
    def __init__(self, repo: Repository, slot: Path, lock: int) -> None:
        self.repo, self.slot, self._lock = repo, slot, lock
        self.top = slot / "checkout" / (repo.top.name or "repo")
        self.folder = self.top / repo.prefix
        self.notes = state.read(slot / "notes")
        # The tree that the files are known to be, from a snapshot until the next `place`. Nothing runs in between.
        self._staged: str | None = None
        # Where the files are that the index lacks, as of the last `place` or `snapshot`. One search of the whole tree
        # serves both cleaning and listing ignored files.
        self.untracked = ["."]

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

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """What keeps a command's git from prompting, and from the user's stash. Other repositories keep theirs."""
        (config := self._git_dir / "no-stash").write_text(_NO_STASH)
        only_here = re.sub(r"[\\*?\[]", r"\\\g<0>", str(self._git_dir))
        # This is how `git -c` passes settings on. Clients drop `GIT_CONFIG_KEY_0` for a secret, which breaks git.
        quoted = (text.replace("'", r"'\''") for text in (f"includeIf.gitdir:{only_here}.path", str(config)))
        settings = [inherited.get("GIT_CONFIG_PARAMETERS"), "'{}'='{}'".format(*quoted)]
        return NO_PROMPTS | {"GIT_CONFIG_PARAMETERS": " ".join(filter(None, settings))}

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
            self._find_untracked()
        if self.untracked:
            self.git("--literal-pathspecs", "clean", "-ffdq", "--", *self.untracked)
        submodules.check_out(self.git, self.repo.top)
        if head:
            self.set_head(head)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._head_log.unlink(missing_ok=True)

    def set_head(self, commit: str) -> None:
        self.git("update-ref", "--no-deref", "HEAD", commit)

    def snapshot(self, base: Commit, taking: Snapshot) -> Commit:
        """All that the command left or committed, as one commit on `base`."""
        self._mend()
        tree, head = taking.tree(self.git, self.repo.top, base.tree), self._head() or base.commit
        self._staged = tree
        self._find_untracked()
        if head != base.commit:
            # The command may have gone to another branch, which lacks the board's work. A merge keeps both.
            work = self.repo.commit(tree, [head], taking.message)
            tree = gitlinks.merge(self.repo, base.commit, work.commit, rebase=True).tree
        if self._head_log.exists() or self._head(detached=True) is None:
            self.set_head(head)
            undone = stray_branches.restore(self.repo, self._head_log, self.notes.get("branches", {}))
            for number, commit in enumerate(commit for commit in undone if not self.repo.contains(head, commit)):
                self.repo.set_ref(f"{SAVED}{taking.run}-branch-{number + 1}", commit)
            self._head_log.unlink(missing_ok=True)
        return base if tree == base.tree else self.repo.commit(tree, [base.commit], taking.message)

    def _find_untracked(self) -> None:
        found = self.git.names("ls-files", "-z", "--others", "--directory")
        self.untracked = found if len(found) <= _MOST_PATHS else ["."]

    def _head(self, detached: bool = False) -> str | None:
        written = (self._git_dir / "HEAD").read_text().strip()
        if COMMIT_ID.fullmatch(written):
            return written
        return None if detached else self.git.ask("rev-parse", "-q", "--verify", "HEAD")

    def _mend(self) -> None:
        clear_unfinished(self._git_dir)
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
