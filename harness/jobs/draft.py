"""A card's work on its way to the branch: always one commit on a base, which a worktree shows as changes."""

import logging
import re
import time
from typing import NamedTuple

from harness import prompt
from harness.errors import HarnessError
from harness.project import Project
from harness.repo import gitlinks, ignored_files, stray_branches
from harness.repo.repository import SAVED, Commit
from harness.repo.snapshots import Snapshot
from harness.repo.worktree import Worktree
from harness.secrets import Masker

log = logging.getLogger(__name__)

# The markers of our own merges name commits, so those that a project has in its tests or docs do not count.
_MARKER = re.compile(r"^\+(?:<{7,}|>{7,}) [0-9a-f]{40}", re.MULTILINE)


class Problem(NamedTuple):
    """Something that goes back to the command."""

    summary: str
    details: str
    conflict: bool = False

    @property
    def request(self) -> str:
        return prompt.repair(self.summary, self.details)


def conflict(details: str) -> Problem:
    summary = (
        "This card has a merge conflict with work that has landed. Keep what both sides meant, "
        "and remove the conflict markers."
    )
    return Problem(summary, details, conflict=True)


class Draft:
    """Its methods block."""

    def __init__(self, project: Project, worktree: Worktree, base: Commit, taking: Snapshot) -> None:
        self.project, self.repo, self.worktree = project, project.repo, worktree
        self.base = self.work = base
        self._taking, self.run, self.subject = taking, taking.run, taking.message
        self._since: float | None = None
        self._open = False  # whether the worktree may hold more than `work`
        self._conflicts: list[str] = []  # the files that were in conflict when the command got the work
        self._handed_over = base
        self._ignored: list[str] | None = None  # the ignored files when the command got the work

    @property
    def is_empty(self) -> bool:
        return self.work.tree == self.base.tree

    def restore(self, refs: list[str]) -> bool:
        """Takes up the first of these refs that this clone or its remote has. `move_to` must follow."""
        remote = self.project.branch.remote
        for ref in refs:
            if commit := self.repo.resolve(ref) or (remote and remote.fetch(ref)):
                self.work = Commit(commit, self.repo.tree_of(commit))
                return True
        return False

    def move_to(self, tip: Commit) -> Problem | None:
        """Puts the work on the tip, and in the worktree. Conflicts are left there as markers."""
        merge = gitlinks.merge(self.repo, tip.commit, self.work.commit, rebase=True)
        self.base, self.work = tip, self.repo.commit(merge.tree, [tip.commit], self.subject)
        self.worktree.place(self.work.commit, head=tip.commit)
        self._conflicts = merge.conflicts or self._conflicts
        return conflict(merge.messages) if merge.conflicts else None

    def open(self, card: dict[str, str] | None = None) -> None:
        """The command is about to run. Should the harness be killed, the note lets the next one save its work."""
        self._open, self._handed_over, self._since = True, self.work, self._since or time.time()
        branches = stray_branches.logged(self.repo)
        self.worktree.note(run=self.run, base=self.base, since=self._since, card=card, branches=branches)
        self._ignored = ignored_files.listed(self.worktree, at_rest=True) if self.project.checks.command else None

    def close(self) -> None:
        """Takes in what the command has left."""
        if self._open:
            work = self.worktree.snapshot(self.base, self._taking)
            self.work = self.project.without_ticks(work, self.base, self.subject)
            if self._ignored is not None:
                ignored_files.note_made(self.worktree, self._ignored)
            self._open = False

    def question(self) -> str | None:
        """What only a person can put right."""
        if not (stranded := self._taking.stranded):
            return None
        kept = "\n".join(f"- {path.relative_to(self.repo.top)}, saved as {ref}" for path, ref in stranded.items())
        return (
            f"This card changed files in submodules that are not checked out in {self.repo.top}, so no clone of yours "
            f"could keep the commits:\n\n{kept}\n\nRun `git submodule update --init --recursive` there. If a card "
            f"added the submodule, first merge {self.project.branch.name} or add it yourself. Then answer, and the "
            "card makes those changes again."
        )

    def problem(self, masker: Masker, trusted: bool) -> Problem | None:
        """What keeps the work from being committed. A `trusted` command may settle a conflict by leaving a file be."""
        diff = self._diff()
        if marked := [part.partition("\n")[0] for part in diff.split("diff --git ") if _MARKER.search(part)]:
            return conflict("\n".join(f"Markers remain in {header.rpartition(' b/')[2]}" for header in marked))
        if self._conflicts and not trusted:
            # A binary file, or one that the other side deleted, has no markers.
            trees = self._handed_over.tree, self.work.tree
            self._conflicts = [
                path for path in self._conflicts if len({gitlinks.entry(self.repo, tree, path) for tree in trees}) == 1
            ]
            if self._conflicts:
                return conflict("\n".join(f"Not resolved: {path}" for path in self._conflicts))
        if findings := masker.found_in(diff):
            return Problem(
                "A commit must not hold a secret. Read it from the environment instead.", "\n".join(findings)
            )
        return None

    def save(self, masker: Masker, suffix: str = "", share: bool = False) -> str | None:
        """Keeps the work under a ref. With `share` it goes to the remote too, for a run on another machine."""
        self.close()
        if self.is_empty:
            return next(iter(self._taking.stranded.values()), None)
        ref, remote = SAVED + self.run + suffix, self.project.branch.remote
        self.repo.set_ref(ref, self.work.commit)
        if share and remote and not masker.found_in(self._diff()):
            try:
                complaint = remote.push(self.work.commit, ref, self.worktree.git)
            except HarnessError as error:
                complaint = str(error)
            if complaint:
                log.warning("The saved work stays on this machine. %s", complaint)
        return ref

    def drop(self) -> None:
        """Keeps nothing of what the command did. Taking it in first puts back any branch that it moved."""
        self.worktree.snapshot(self.base, self._taking)
        self.worktree.place(self.base.commit)
        self.put_away(spoilt=True)

    def put_away(self, spoilt: bool) -> None:
        """The worktree is free for the next card. What a failed or cancelled run did to ignored files goes too."""
        if self._since:
            if spoilt:
                ignored_files.drop_changed(self.worktree)
            self.worktree.note(run=None)

    def _diff(self) -> str:
        return "" if self.is_empty else gitlinks.diff(self.repo, self.base.tree, self.work.tree, "--text")
