"""Setup, commit hooks and the check, each run in a worktree that holds exactly one commit."""

import hashlib
import logging
import os
import time
from asyncio import to_thread
from dataclasses import replace

from harness import state
from harness.repo import conventions, ignored_files
from harness.repo.branch import Branch
from harness.repo.repository import Commit
from harness.repo.worktree import Worktree
from harness.settings import Settings
from harness.shell import Shell, Verdict

log = logging.getLogger(__name__)

# A failure may have been the machine's, and it lets cards land unchecked, so it is not believed for long.
FAILURE_BELIEVED_SECONDS = 60


class Checks:
    def __init__(self, settings: Settings, branch: Branch) -> None:
        self.settings = settings
        self._branch = branch
        self._state = branch.state / hashlib.sha256(os.fsencode(branch.repo.prefix)).hexdigest()[:10]

    @property
    def command(self) -> str:
        """Empty if there is no check. A conventional command, once adopted, stays although the tip comes to fail it."""
        if self.settings.check is not None:
            return self.settings.check
        return state.read(self._state / "adopted").get("command", "")

    async def adopt(self, worktree: Worktree, tip: Commit, shell: Shell) -> None:
        """Makes the project's conventional test command the check, if it passes on the tip, which is in place."""
        if (
            self.settings.check is not None
            or self.command
            or state.read(self._state / "adopted") == {"tried": tip.tree}
        ):
            return
        commands = list(conventions.test_commands(worktree.folder, worktree.repo.top / worktree.repo.prefix))
        for command in commands:
            verdict = await _check(command, worktree, shell)
            await to_thread(worktree.place, tip.commit)
            if verdict.passed and not conventions.ran_no_tests(verdict.output):
                log.info("The check is `%s`, which passes on the branch.", command)
                state.write(self._state / "adopted", {"command": command})
                self.remember(tip, verdict)
                return
        if commands and not self.command:
            log.warning("Cards land unchecked while `%s` fails on the branch. --check names another.", commands[0])
            state.write(self._state / "adopted", {"tried": tip.tree})

    async def prepare(self, worktree: Worktree, commit: str, shell: Shell) -> Verdict | None:
        """Copies files in, and runs setup if the worktree or its dependencies are new. Returns setup's failure."""
        if self.settings.copy:
            await to_thread(ignored_files.copy_in, worktree, self.settings.copy)
        setup = self.settings.setup
        if not setup:
            await to_thread(ignored_files.seed_packages, worktree)
        if not setup or worktree.notes.get("prepared") == [setup, conventions.dependency_digest(worktree.folder)]:
            return None
        # Setup may take over a file that a command made.
        worktree.note(prepared=None, made=[])
        verdict = await shell.run(setup, worktree.folder)
        if not verdict.passed:
            return verdict
        await to_thread(ignored_files.ignore_untracked, worktree)
        await to_thread(worktree.place, commit)
        worktree.note(prepared=[setup, conventions.dependency_digest(worktree.folder)])
        return None

    async def run(self, worktree: Worktree, commit: str, shell: Shell) -> Verdict:
        await to_thread(worktree.place, commit)
        hidden = await to_thread(ignored_files.set_aside, worktree)
        try:
            verdict = await self.prepare(worktree, commit, shell) or await _check(self.command, worktree, shell)
        finally:
            await to_thread(ignored_files.bring_back, worktree, hidden)
        if hidden and not verdict.passed:
            names = shell.masker.tail(", ".join(hidden[:20]), 1_000)
            hint = f"Git ignores these, so they are not in the commit, and the check ran without them: {names}"
            verdict = verdict._replace(output=f"{verdict.output}\n\n{hint}")
        return verdict._replace(commit=commit)

    async def on_tip(self, worktree: Worktree, tip: Commit, shell: Shell, failure_believed: float = 0) -> Verdict:
        verdict, age = self._known(tip)
        if not (verdict and (verdict.passed or age < failure_believed)):
            self.remember(tip, verdict := await self.run_on_tip(worktree, tip, shell))
        return verdict

    async def excuses(self, worktree: Worktree, tip: Commit, shell: Shell) -> bool:
        """Whether a change may land on the tip although it fails. A tip that had passed fails only for the machine."""
        if await to_thread(self.has_passed, tip):
            return False
        return not (await self.on_tip(worktree, tip, shell, FAILURE_BELIEVED_SECONDS)).passed

    def has_passed(self, tip: Commit) -> bool:
        """Here, or on the machine that landed it."""
        if verdict := self._known(tip)[0]:
            return verdict.passed
        branch = self._branch
        return bool(branch.remote) and branch.repo.is_agents(tip.commit) and not branch.is_marked(tip.commit)

    async def run_on_tip(self, worktree: Worktree, tip: Commit, shell: Shell) -> Verdict:
        verdict = await self.run(worktree, tip.commit, shell)
        # A card that has spoilt the installed packages must not be excused by a tip that fails for that reason alone.
        used = not verdict.passed and worktree.notes.get("run")
        if used and (await to_thread(ignored_files.drop_changed, worktree) or self.settings.setup):
            worktree.note(prepared=None)
            verdict = await self.run(worktree, tip.commit, shell)
        return verdict

    def _known(self, tip: Commit) -> tuple[Verdict | None, float]:
        known = state.read(self._state / "tip")
        if known.get("of") != [self.command, tip.tree]:
            return None, 0
        return Verdict(*known["verdict"])._replace(commit=tip.commit), time.time() - known["at"]

    def remember(self, tip: Commit, verdict: Verdict) -> None:
        state.write(self._state / "tip", {"of": [self.command, tip.tree], "verdict": verdict, "at": time.time()})


async def _check(command: str, worktree: Worktree, shell: Shell) -> Verdict:
    env = {**shell.env, **conventions.import_path(worktree.folder, shell.env)}
    return await replace(shell, env=env).run(command, worktree.folder)


async def run_commit_hooks(
    worktree: Worktree, base: Commit, work: Commit, message: str, shell: Shell
) -> tuple[Commit, Verdict | None]:
    """The work with whatever the hooks fixed in it, and their complaint. They are the user's, never the card's."""
    repo, draft = worktree.repo, worktree.slot / "COMMIT_EDITMSG"
    hooks = [hook for hook in (["pre-commit"], ["commit-msg", "--", str(draft)]) if repo.has_hook(hook[0])]
    if not hooks:
        return work, None
    await to_thread(worktree.place, work.commit, base.commit)
    draft.write_text(message, errors="replace")
    for hook in hooks:
        command = ["git", "-c", f"core.hooksPath={repo.hooks}", "hook", "run", *hook]
        verdict = await shell.run(command, worktree.top, name=f"git hook run {hook[0]}")
        if not verdict.passed:
            break
    await to_thread(worktree.git, "add", "-u")
    tree = await to_thread(worktree.git, "write-tree")
    if tree != work.tree:
        work = await to_thread(repo.commit, tree, [base.commit], message)
    return work, None if verdict.passed else verdict
