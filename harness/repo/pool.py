"""A repository's worktrees, which all harnesses on the machine share. There are as many as cards ever ran at once."""

import hashlib
import itertools
import logging
import os
from pathlib import Path

import psutil

from harness import state
from harness.errors import HarnessError
from harness.locks import open_folder, try_lock
from harness.repo import ignored_files
from harness.repo.git import GitError
from harness.repo.repository import SAVED, Commit, Repository
from harness.repo.snapshots import Snapshot
from harness.repo.worktree import Worktree

log = logging.getLogger(__name__)


def killed_ref(run: str) -> str:
    """No run goes on from this work, as it may stop in the middle of a file."""
    return f"{SAVED}{run}-killed"


class Pool:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        digest = hashlib.sha256(os.fsencode(repo.common / repo.prefix)).hexdigest()[:10]
        self.root = state.home() / f"{repo.top.name}-{digest}"
        if self.root.is_relative_to(repo.top) and repo.git.ask("check-ignore", "--", str(self.root)) is None:
            raise HarnessError(f"Worktrees would go in {self.root}, inside your checkout. Set DISPATCHER_WORKTREES.")

    def take(self, commit: str, preferred: str | None = None) -> Worktree:
        """A free worktree at that commit. The caller must release it."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in itertools.chain([preferred] if preferred else [], map(str, itertools.count(1))):
            if worktree := self._try(self.root / name):
                try:
                    self._place(worktree, commit)
                except BaseException:
                    worktree.release()
                    raise
                return worktree
        raise AssertionError("unreachable")

    def rescue(self) -> list[Path]:
        """Saves the work that killed harnesses have left. Gives a file for each run whose card is still to be told."""
        for notes in self.root.glob("*/notes"):
            if state.read(notes).get("run") and (worktree := self._try(notes.parent)):
                worktree.release()
        return list((self.repo.state / "rescued").glob("[!.]*"))

    def _try(self, slot: Path) -> Worktree | None:
        slot.mkdir(exist_ok=True)
        lock = open_folder(slot)
        try:
            if try_lock(lock) and self._vacate(worktree := Worktree(self.repo, slot, lock)):
                return worktree
        except BaseException:
            os.close(lock)
            raise
        os.close(lock)
        return None

    def _vacate(self, worktree: Worktree) -> bool:
        """False if the worktree must be left as it is."""
        run = worktree.notes.get("run")
        if not (run and worktree.is_sound()):
            return True
        # A killed harness's command takes a moment longer to die.
        folders = (process.info["cwd"] for process in psutil.process_iter(["cwd"]))
        if any(folder and Path(folder).is_relative_to(worktree.top) for folder in folders):
            return False
        base = Commit(*worktree.notes["base"])
        try:
            work = worktree.snapshot(base, Snapshot(self.repo, run, f"Unfinished work of {run}"))
        except GitError as error:
            log.warning("The work in %s cannot be saved, so it stays there. %s", worktree.top, error)
            return False
        if work != base:
            self.repo.set_ref(ref := killed_ref(run), work.commit)
            if card := worktree.notes.get("card"):
                state.write(self.repo.state / "rescued" / run, card)
            log.info("The work of a harness that was killed is saved as %s.", ref)
        ignored_files.drop_changed(worktree)
        worktree.note(run=None)
        return True

    @staticmethod
    def _place(worktree: Worktree, commit: str) -> None:
        if worktree.is_sound():
            try:
                return worktree.place(commit)
            except GitError as error:
                log.warning("Making the worktree %s anew. %s", worktree.top, error)
        worktree.create()
        return worktree.place(commit)
