"""The board's branch. It only ever moves forward, by compare-and-swap, and never under somebody's checkout."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from harness import state
from harness.errors import Blocked, HarnessError
from harness.repo import gitlinks
from harness.repo.git import Git
from harness.repo.remote import Remote
from harness.repo.repository import Commit, Repository

CARD_TRAILER, RUN_TRAILER, FAILING_TRAILER = "Dispatcher-Card", "Dispatcher-Run", "Dispatcher-Check: failed"


class Landing(NamedTuple):
    commit: str
    run: str


class Branch:
    def __init__(self, repo: Repository, name: str, remote: Remote | None) -> None:
        self.repo, self.name, self.remote = repo, name, remote
        self.ref = f"refs/heads/{name}"
        if name.startswith("-") or name == "HEAD" or repo.git.ask("check-ref-format", self.ref) is None:
            raise HarnessError(f"Git does not allow a branch called {name!r}. Name another with --branch.")
        above = name.rpartition("/")[0]
        if above and repo.resolve(f"refs/heads/{above}"):
            raise HarnessError(f"Git allows no branch {name} beside your branch {above}. Name another with --branch.")
        self.state = repo.state / "branches" / quote(name, safe="")

    def sync(self) -> Commit:
        """The tip, once the branch exists and agrees with the remote."""
        with self.repo.locked():
            return self.sync_locked()

    def sync_locked(self) -> Commit:
        while True:
            tip = self.tip()
            theirs = self.remote.fetch(self.ref) if self.remote else tip and tip.commit
            if tip and tip.commit == theirs:
                return tip
            if tip is None:
                self._start(theirs)
            elif theirs is None or self.repo.contains(tip.commit, theirs):
                self._publish(tip.commit, theirs)
            elif self.repo.contains(theirs, tip.commit):
                self.repo.set_ref(self.ref, theirs, tip.commit)
            else:
                raise Blocked(
                    f"The branch {self.name} and the remote's each have commits that the other lacks. "
                    f"Merge them, or delete the one in {self.repo.top}."
                )

    def tip(self) -> Commit | None:
        """The local tip. Raises while the branch is checked out, since it could then not be moved."""
        fields = "%(refname)%00%(objectname)%00%(tree)%00%(worktreepath)%00"
        found = self.repo.git("for-each-ref", f"--format={fields}", self.ref).split("\0")
        if found[0] != self.ref:
            return None
        if where := found[3] or self._being_rebased():
            raise Blocked(
                f"The branch {self.name} is checked out in {where}, so no card can land on it. "
                "Run `git switch --detach` there, or switch to another branch."
            )
        return Commit(found[1], found[2])

    def advance(self, old: str, new: str, worktree: Git | None = None) -> bool:
        """False if the branch has moved. The caller holds the repository's lock, and has just asked for the tip."""
        if self.remote and not self._publish(new, old, worktree):
            return False
        # Once the remote has it, it has landed, and the next sync mends the local branch if need be.
        if not (self.repo.set_ref(self.ref, new, old) or self.remote):
            return False
        with suppress(HarnessError):
            self._advance_in_submodules(self.repo, old, new)
        return True

    @property
    def source(self) -> str | None:
        """The user's branch from which this one started, and whose later commits it takes in."""
        known = state.read(self.state / "source") or self._note_source()
        return known["ref"] if known["ref"] != self.ref else None

    def is_marked(self, commit: str) -> bool:
        return FAILING_TRAILER in self.repo.git("log", "-1", "--format=%B", commit, "--").splitlines()

    def exists(self) -> bool:
        return bool(self.tip() or (self.remote and self.remote.fetch(self.ref)))

    def landing_of(self, card: str, tip: str, since: str | None = None) -> Landing | None:
        """The card's latest commit on the branch. `since` spares a walk through the project's whole history."""
        search = ("-F", f"--grep={CARD_TRAILER}: {card}", *([f"--since={since}"] if since else []))
        found = self.repo.git("log", "-1", "--format=%H %B", *search, tip, "--")
        run = re.search(rf"{CARD_TRAILER}: {re.escape(card)}\s+{RUN_TRAILER}: (\S+)", found)
        return Landing(found.partition(" ")[0], run[1]) if run else None

    def _advance_in_submodules(self, repo: Repository, old: str, new: str) -> None:
        """Gives people a branch to merge or push there. Git declines if it is checked out, or has other commits."""
        for clone, commit in gitlinks.changed_by_cards(repo, old, new).values():
            clone.fetch(".", f"{commit}:{self.ref}")
            if self.remote:
                Remote(clone, "origin").push(commit, self.ref)
            self._advance_in_submodules(clone, f"{commit}^", commit)

    def _start(self, theirs: str | None) -> None:
        self._note_source()
        start = theirs or self.repo.git("rev-parse", "HEAD")
        # The remote comes first, so that two clones that start together cannot start differently.
        if theirs or not self.remote or self._publish(start, None):
            self.repo.set_ref(self.ref, start, "")

    def _publish(self, commit: str, expected: str | None, worktree: Git | None = None) -> bool:
        """False if another machine came first."""
        assert self.remote
        complaint = self.remote.push(commit, self.ref, worktree)
        if complaint is None:
            return True
        theirs = self.remote.fetch(self.ref)
        if theirs == expected:
            raise Blocked(complaint)
        # The push may have arrived although its answer did not.
        return theirs is not None and self.repo.contains(theirs, commit)

    def _note_source(self) -> dict[str, str | None]:
        known = {"ref": self.repo.git.ask("symbolic-ref", "-q", "HEAD")}
        state.write(self.state / "source", known)
        return known

    def _being_rebased(self) -> Path | None:
        """A rebase detaches HEAD, and moves the branch when it ends."""
        for pattern in ("rebase-*/head-name", "worktrees/*/rebase-*/head-name"):
            for note in self.repo.common.glob(pattern):
                if note.read_text().strip() == self.ref:
                    return note.parent
        return None
