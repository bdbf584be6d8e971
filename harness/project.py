"""A board's place in a git repository: its branch, its worktrees, its check and its plan.

project = Project.open(folder, "shop", Settings.load(folder, check="make test"))
verdict = asyncio.run(project.check_tip())
asyncio.run(project.add_files([folder / "tasks.md"], "Add the plan"))
"""

import logging
import os
from asyncio import to_thread
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from harness.errors import Blocked, HarnessError
from harness.repo import backlog_tasks, plan_boxes
from harness.repo.branch import Branch
from harness.repo.checks import Checks
from harness.repo.landing import Change, Landed, Lander
from harness.repo.pool import Pool
from harness.repo.remote import Remote
from harness.repo.repository import Commit, Merge, Repository
from harness.repo.worktree import Worktree
from harness.secrets import Masker
from harness.settings import Settings
from harness.shell import Shell, Verdict, environment

log = logging.getLogger(__name__)


class Project:
    def __init__(self, repo: Repository, board: str, settings: Settings) -> None:
        self.repo, self.settings = repo, settings
        self.folder = repo.top / repo.prefix
        remote = Remote.named(repo, settings.remote) if settings.remote else None
        self.branch = Branch(repo, settings.branch or f"dispatcher/{board}", remote)
        self.checks = Checks(settings, self.branch)
        self.pool = Pool(repo)
        self.plan = self._from_top(self.folder / settings.plan) if settings.plan else None
        self._is_backlog = (self.folder / settings.plan).is_dir()
        # Commits of the user's branch that need no second look: taken in, or found not to merge.
        self._considered: set[str] = set()

    @classmethod
    def open(cls, folder: Path, board: str, settings: Settings) -> Self | None:
        """None unless the folder is in a git repository with a commit."""
        repo = Repository.find(folder)
        return cls(repo, board, settings) if repo else None

    async def add_files(self, paths: Iterable[Path], subject: str) -> Landed | None:
        """Lands files from the user's checkout on the branch, keeping its ticks. None if nothing differs."""
        names = [name for path in paths if (name := self._from_top(path))]

        def with_files(tree: str) -> str:
            for name in names:
                tree = self.repo.with_file(tree, name, self._users_text(name, tree))
            return tree

        worktree, tip = await to_thread(self.take_worktree)
        change = Change(
            tip.commit,
            message=lambda: f"{subject}\n\n",
            found_on=lambda tip: tip if with_files(tree := self.repo.tree_of(tip)) == tree else None,
            adjust=lambda onto, _: Merge(with_files(onto.tree), [], ""),
        )
        try:
            outcome = await Lander(self.branch, self.checks, worktree, self._own_shell(), change).land()
        finally:
            worktree.release()
        if isinstance(outcome, Verdict):
            raise HarnessError(f"With {', '.join(names[:5])} committed, {outcome.complaint(2000)}")
        return outcome if isinstance(outcome, Landed) and not outcome.earlier else None

    def unseen_files(self) -> list[str]:
        """What is uncommitted in the user's checkout, unless `add_files` has put it on the branch."""
        names, ref = self.repo.uncommitted(), self.branch.ref
        if not (names and self.repo.resolve(ref)):
            return names
        changed = self.repo.git.names("diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", "HEAD", ref, "--")
        candidates = {name for name in changed if (self.repo.top / name).is_file()}

        def is_on_branch(name: str) -> bool:
            if name.endswith("/"):
                inside = self.repo.git.names("--literal-pathspecs", "ls-files", "-zo", "--exclude-standard", "--", name)
                return all(one != name and is_on_branch(one) for one in inside)
            return name in candidates and self._users_text(name, ref) == self.repo.read_file(ref, name)

        return [name for name in names if not is_on_branch(name)]

    async def check_tip(self, shell: Shell | None = None) -> Verdict | None:
        """Brings the branch up to date, and runs the check on it. None if there is no check.

        A branch that does not exist yet is not made, but checked where it would start.
        """
        shell = shell or self._own_shell()
        if exists := await to_thread(self.branch.exists):
            worktree, tip = await to_thread(self.take_worktree)
        else:
            tip = Commit(*self.repo.git("rev-parse", "HEAD", "HEAD^{tree}").split())
            worktree = await to_thread(self.pool.take, tip.commit)
        try:
            tip = await self.catch_up(worktree, tip, shell) if exists else tip
            await self.prepare(worktree, tip, shell)
            return await self.checks.on_tip(worktree, tip, shell) if self.checks.command else None
        finally:
            worktree.release()

    def take_worktree(self, preferred: str | None = None) -> tuple[Worktree, Commit]:
        """A worktree at the tip. The caller must release it."""
        self.pool.rescue()
        tip = self.branch.sync()
        return self.pool.take(tip.commit, preferred), tip

    async def catch_up(self, worktree: Worktree, tip: Commit, shell: Shell, also: Iterable[str] = ()) -> Commit:
        """Takes in the user's new commits, and `also`. Returns the tip that the worktree is now at."""
        source = await to_thread(self._source_commit)
        wanted = [*also, *([source] if source and source not in self._considered else [])]
        for commit in wanted:
            if not await to_thread(self.repo.contains, tip.commit, commit):
                failed = await self._take_in(commit, worktree, shell)
                tip = await to_thread(self.branch.sync)
                # If the tip fails too, the machine may be at fault, and the commit is tried again before the next card.
                in_doubt = failed and not (await self.checks.run_on_tip(worktree, tip, shell)).passed
                await to_thread(worktree.place, tip.commit)
                if in_doubt:
                    continue
            self._considered.add(commit)
        return tip

    async def prepare(self, worktree: Worktree, tip: Commit, shell: Shell) -> None:
        if failure := await self.checks.prepare(worktree, tip.commit, shell):
            raise Blocked(f"The worktree could not be set up: {failure.complaint(2000)}")
        await self.checks.adopt(worktree, tip, shell)

    def ticked(self, tree: str, key: str | None, title: str) -> str:
        """The tree with the card's task marked as done in the plan."""
        if self.plan and self._is_backlog:
            return backlog_tasks.finish(self.repo, tree, self.plan, key or "")
        if self.plan and (text := self.repo.read_file(tree, self.plan)):
            ticked = plan_boxes.tick(text, key, title)
            return tree if ticked == text else self.repo.with_file(tree, self.plan, ticked)
        return tree

    def without_ticks(self, work: Commit, base: Commit, message: str) -> Commit:
        """The work, less the ticks that the command put in the plan by itself."""
        if not (self.plan and work != base and (text := self.repo.read_file(work.tree, self.plan))):
            return work
        plain = plan_boxes.without_new_ticks(text, self.repo.read_file(base.tree, self.plan) or "")
        if plain == text:
            return work
        tree = self.repo.with_file(work.tree, self.plan, plain)
        return base if tree == base.tree else self.repo.commit(tree, [base.commit], message)

    async def _take_in(self, commit: str, worktree: Worktree, shell: Shell) -> bool:
        """Whether it was turned away for failing the check."""

        def keep_ticks(onto: Commit, merge: Merge) -> Merge:
            """A plan that the user has edited next to a tick is still theirs to edit."""
            if self.plan and merge.conflicts == [self.plan] and (theirs := self.repo.read_file(commit, self.plan)):
                text = plan_boxes.with_ticks_of(theirs, self.repo.read_file(onto.tree, self.plan) or "")
                return Merge(self.repo.with_file(merge.tree, self.plan, text), [], "")
            return merge

        change = Change(
            commit,
            message=lambda: f"Merge {commit[:12]} into {self.branch.name}\n\n",
            found_on=lambda tip: tip if self.repo.contains(tip, commit) else None,
            adjust=keep_ticks,
            keeps_history=True,
            may_fail=await to_thread(self.branch.is_marked, commit),
        )
        outcome = await Lander(self.branch, self.checks, worktree, shell, change).land()
        if not isinstance(outcome, Landed):
            why = "fails the check" if isinstance(outcome, Verdict) else "has conflicts"
            log.warning("%s goes on without the commit %s, because the merge %s.", self.branch.name, commit[:12], why)
        return isinstance(outcome, Verdict)

    def _own_shell(self) -> Shell:
        return Shell(environment([]), Masker(os.environ, self.folder), self.settings.check_timeout)

    def _users_text(self, name: str, tree: str) -> str:
        """Read through git, so that line endings and filters are applied as in a commit of the user's."""
        blob = self.repo.git("hash-object", "-w", "--", name)
        text = self.repo.git.run("cat-file", "blob", blob).stdout
        text = plan_boxes.with_ticks_of(text, self.repo.read_file(tree, name) or "")
        return backlog_tasks.kept_finished(self.repo, tree, name, text)

    def _source_commit(self) -> str | None:
        source = self.branch.source
        return self.repo.resolve(source) if source else None

    def _from_top(self, path: Path) -> str | None:
        """None for a file outside the repository, which no commit can hold."""
        path = path.resolve()
        return path.relative_to(self.repo.top).as_posix() if path.is_relative_to(self.repo.top) else None
