"""Taking one change through the merge train and onto the branch."""

import asyncio
import time
from asyncio import to_thread
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from harness.errors import Stopped
from harness.repo import gitlinks
from harness.repo.branch import FAILING_TRAILER, Branch
from harness.repo.checks import Checks
from harness.repo.repository import Commit, Merge
from harness.repo.train import Ahead, Member, Train
from harness.repo.worktree import Worktree
from harness.shell import Shell, Verdict
from harness.waiting import unless


async def _always() -> Callable[[], bool]:
    return lambda: True


@dataclass(frozen=True)
class Change:
    work: str
    # It ends in a paragraph of trailers. It is asked for again at the end, since a run's id can change meanwhile.
    message: Callable[[], str]
    # The commit by which this change is on the given tip already, if it is.
    found_on: Callable[[str], str | None]
    author: str = "Dispatcher"
    # Has the last word on each merge.
    adjust: Callable[[Commit, Merge], Merge] = lambda onto, merge: merge
    # Lands as a merge commit, with the work as its second parent, unless the tip can simply move on to it.
    keeps_history: bool = False
    may_fail: bool = False
    # Raises if the change must not land after all. Otherwise it gives a test of whether that answer is still fresh.
    confirm: Callable[[], Awaitable[Callable[[], bool]]] = _always


class Landed(NamedTuple):
    commit: str
    verdict: Verdict | None
    earlier: bool = False  # by another run
    at: float = 0


class Conflict(NamedTuple):
    tip: Commit
    merge: Merge


class _Seat(NamedTuple):
    onto: Commit
    ahead: Ahead | None
    # These are missing for a change that conflicts with the train, and waits to see whether that part lands.
    member: Member | None = None
    candidate: Commit | None = None
    message: str = ""


class Lander:
    """After `Blocked`, `land` can be called again, and does not check the same tree twice."""

    def __init__(self, branch: Branch, checks: Checks, worktree: Worktree, shell: Shell, change: Change) -> None:
        self.branch, self.checks, self.worktree, self.shell, self.change = branch, checks, worktree, shell, change
        self.repo = branch.repo
        self._verdicts: dict[str, Verdict] = {}

    async def land(self) -> Landed | Conflict | Verdict:
        """A bare verdict is a failure that the tip does not excuse."""
        while not self.shell.stop.is_set():
            seat = await to_thread(self._join)
            if not isinstance(seat, _Seat):
                return seat
            at_front, off = asyncio.Event(), asyncio.Event()
            watching = asyncio.create_task(self._watch(seat, at_front, off))
            try:
                with suppress(Stopped):
                    if outcome := await self._ride(seat, at_front, replace(self.shell, stop=off)):
                        return outcome
            finally:
                watching.cancel()
                if seat.member:
                    seat.member.leave()
                if seat.ahead:
                    seat.ahead.close()
        raise Stopped

    def _join(self) -> _Seat | Conflict | Landed:
        train = Train(self.branch.state / "train")
        with self.repo.locked():
            tip = self.branch.sync_locked()
            if found := self.change.found_on(tip.commit):
                return Landed(found, None, earlier=True)
            ahead = train.last()
            onto = ahead.commit if ahead else tip
            merge = self._merge(onto)
            if not merge.conflicts:
                message = self.change.message()
                candidate = self._commit(merge.tree, onto, message)
                return _Seat(onto, ahead, train.join(candidate, ahead), candidate, message)
        if ahead:
            merge = self._merge(tip)
            if not merge.conflicts:
                return _Seat(onto, ahead)
            ahead.close()
        return Conflict(tip, merge)

    async def _watch(self, seat: _Seat, at_front: asyncio.Event, off: asyncio.Event) -> None:
        while not self.shell.stop.is_set():
            state = seat.ahead.state() if seat.ahead else "landed"
            if state == "left":
                break
            if state == "landed":
                at_front.set()
            if seat.member:
                seat.member.show_life()
            await asyncio.sleep(0.1 if at_front.is_set() else 0.01)
        off.set()

    async def _ride(self, seat: _Seat, at_front: asyncio.Event, shell: Shell) -> Landed | Verdict | None:
        """None, or `Stopped`, if the change must join again."""
        verdict = None
        if seat.candidate and self.checks.command:
            commit, tree = seat.candidate
            verdict = self._verdicts[tree] = self._verdicts.get(tree) or await self.checks.run(
                self.worktree, commit, shell
            )
        if not (await unless(at_front.wait(), shell.stop) and seat.candidate):
            return None
        # Only now is it known that the failure did not come from a change ahead that was turned away.
        failed = verdict and not (verdict.passed or self.change.may_fail)
        if failed and not await self.checks.excuses(self.worktree, seat.onto, shell):
            return verdict
        return await to_thread(self._advance, seat, verdict, await self.change.confirm())

    def _advance(self, seat: _Seat, verdict: Verdict | None, still_confirmed: Callable[[], bool]) -> Landed | None:
        assert seat.member and seat.candidate
        with self.repo.locked():
            tip = self.branch.tip()
            # The one ahead may have landed with another message, so it is the trees that must match.
            if tip is None or tip.tree != seat.onto.tree or self.change.found_on(tip.commit):
                return None
            message = self.change.message() + (f"{FAILING_TRAILER}\n" if verdict and not verdict.passed else "")
            same = (tip, message) == (seat.onto, seat.message)
            landing = seat.candidate if same else self._commit(seat.candidate.tree, tip, message)
            if not (still_confirmed() and self.branch.advance(tip.commit, landing.commit, self.worktree.git)):
                return None
            if verdict:
                self.checks.remember(landing, verdict)
            seat.member.mark_landed()
            return Landed(landing.commit, verdict, at=time.time())

    def _merge(self, onto: Commit) -> Merge:
        merge = gitlinks.merge(self.repo, onto.commit, self.change.work, rebase=not self.change.keeps_history)
        return self.change.adjust(onto, merge)

    def _commit(self, tree: str, onto: Commit, message: str) -> Commit:
        work, keeps_history = self.change.work, self.change.keeps_history
        if keeps_history and FAILING_TRAILER not in message and self.repo.contains(work, onto.commit):
            return Commit(work, tree)
        parents = [onto.commit, *[work] * keeps_history]
        return self.repo.commit(tree, parents, message, self.repo.identity(self.change.author))
