"""A card's work in a git repository: a worktree, the command, repairs, and the landing."""

import hashlib
import json
import logging
from asyncio import to_thread
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta

from harness import prompt
from harness.jobs import evidence, history, killed, prerequisites
from harness.jobs.draft import Draft, Problem, conflict
from harness.jobs.endings import Ending, blocked, unfinished
from harness.jobs.worker import MOST_REPAIRS, Worker
from harness.project import Project
from harness.repo.branch import CARD_TRAILER, RUN_TRAILER
from harness.repo.checks import run_commit_hooks
from harness.repo.git import GitError
from harness.repo.landing import Change, Conflict, Landed, Lander
from harness.repo.remote import Unpublishable
from harness.repo.repository import Commit, Merge
from harness.repo.snapshots import Snapshot
from harness.shell import Verdict

log = logging.getLogger(__name__)


class _Corrected(Exception):
    """A person's update came during the check, in time to reach the client."""


class RepoWork:
    draft: Draft

    def __init__(self, worker: Worker, project: Project) -> None:
        self.worker, self.project = worker, project
        self.claim, self.shell, self.card = worker.claim, worker.shell, worker.claim.card
        self.saved: str | None = None  # the ref of work that did not land
        self._failure: Verdict | None = None
        self._landed = self._given_up = False

    async def run(self) -> Ending:
        # A client finds its session by the folder that it ran in.
        preferred = self.worker.memory.get("worktree")
        worktree, tip = await self.worker.patiently(lambda: to_thread(self.project.take_worktree, preferred))
        taking = Snapshot(self.project.repo, self.claim.run, self._subject(), self.claim.agent.name)
        self.draft = Draft(self.project, worktree, tip, taking)
        self.shell.masker.folders.append(worktree.folder)
        ending = None
        try:
            if self.worker.command.client:
                self.worker.memory.set(worktree=worktree.slot.name)
            ending = await self._start() or await self._work()
            return ending
        finally:
            try:
                await to_thread(self._put_away, ending)
            finally:
                worktree.release()

    async def _start(self) -> Ending | None:
        """Readies the worktree. Gives an ending if the command is not to run."""
        project, draft, context = self.project, self.draft, self.claim.context
        await killed.name_work(self.claim, project)
        if commit := await to_thread(self._landed_before, draft.base.commit):
            return await self._complete(Landed(commit, None, earlier=True), "")
        missing = await to_thread(prerequisites.missing, project, draft.base, context["results"])
        also = prerequisites.of_other_boards(project, missing)

        async def prepare() -> None:
            draft.base = draft.work = await project.catch_up(draft.worktree, draft.base, self.shell, also)
            await project.prepare(draft.worktree, draft.base, self.shell)

        await self.worker.patiently(prepare)
        if missing := await to_thread(prerequisites.missing, project, draft.base, missing):
            question = prerequisites.question(project, missing)
            if not any(asked["question"] == question for asked in context["questions"]):
                return Ending("ask", question)
        return None

    async def _work(self) -> Ending:
        draft, repairs = self.draft, Counter[bool]()
        refs = history.saved_refs(self.claim.context["notes"])
        continues = bool(refs) and await self.worker.patiently(lambda: to_thread(draft.restore, refs))
        problems = [await to_thread(draft.move_to, draft.base)] if continues else []
        while True:
            await to_thread(draft.open, {"id": self.claim.id, "board": self.card["board"]})
            request = "\n\n".join(problem.request for problem in problems if problem)
            turn = await self.worker.work(draft.worktree.folder, self._situation(continues), request)
            if turn.outcome != "done":
                return unfinished(turn, self.worker.options)
            try:
                outcome = await self._hand_in(turn.text)
            except _Corrected:
                outcome = None
            except Unpublishable as error:
                cure = "Give the submodule an origin that you may push to, such as a fork, in `.gitmodules` too."
                return Ending("ask", f"{error}\n\nSo this card cannot land. {cure} Then answer, and it goes on.")
            if isinstance(outcome, Ending):
                return outcome
            if outcome:
                repairs[outcome.conflict] += 1
                if repairs[outcome.conflict] > MOST_REPAIRS:
                    return await self._give_up(outcome)
                log.info("%s goes back for repair. %s", self.claim.name, outcome.summary)
                self.shell.say(outcome.summary)
            # The repair is made on the newest tip, since the problem may lie in how the two go together.
            tip = await self.worker.patiently(lambda: to_thread(self.project.branch.sync))
            fresh = await to_thread(draft.move_to, tip)
            problems = [fresh] if fresh and outcome and outcome.conflict else [outcome, fresh]

    async def _hand_in(self, result: str) -> Ending | Problem:
        project, draft, client = self.project, self.draft, self.worker.command.client
        await to_thread(draft.close)
        self._failure = None
        if question := draft.question():
            return Ending("ask", question)
        if problem := await to_thread(draft.problem, self.shell.masker, trusted=client is not None):
            return problem
        if not draft.is_empty:
            hooks = run_commit_hooks(draft.worktree, draft.base, draft.work, self._message(), self.shell)
            draft.work, self._failure = await hooks
        elif client and not history.was_split(self.claim.context["notes"]):
            return Ending("complete", result, self.worker.review(f"{client.title} said done, but changed nothing."))
        elif await to_thread(self._ticked, draft.base.tree) == draft.base.tree:
            return Ending("complete", result, self.worker.review())
        lander = Lander(project.branch, project.checks, draft.worktree, self.shell, self._change(result))
        outcome: Landed | Conflict | Verdict = self._failure or await self.worker.patiently(lander.land)
        if isinstance(outcome, Landed):
            return await self._complete(outcome, result)
        if isinstance(outcome, Conflict):
            return conflict(outcome.merge.messages)
        self._failure = outcome
        return Problem(f"The check fails: {outcome.command}", outcome.output)

    def _change(self, result: str) -> Change:
        def tick(onto: Commit, merge: Merge) -> Merge:
            return merge if merge.conflicts else merge._replace(tree=self._ticked(merge.tree))

        async def confirm() -> Callable[[], bool]:
            still_confirmed = await self.claim.confirm()
            if self.worker.has_unread and self.worker.can_be_corrected:
                raise _Corrected
            landing = {"run": self.claim.run, "result": result, "review": self.worker.review(), "asked": self._asked()}
            self.worker.memory.set(landing=landing)
            return still_confirmed

        return Change(
            self.draft.work.commit,
            self._message,
            found_on=self._landed_before,
            author=self.claim.agent.name,
            adjust=tick,
            may_fail=self.claim.may_fail_check,
            confirm=confirm,
        )

    async def _complete(self, landed: Landed, result: str) -> Ending:
        reasons = []
        self._landed = not landed.earlier
        if landed.earlier:
            known = self.worker.memory.get("landing")
            result = f"An earlier run landed this card as {landed.commit[:12]}."
            if known and known["run"] in self._unreported_runs():
                changed = "The card or its comments changed after its work began." * (known["asked"] != self._asked())
                result, reasons = known["result"], [known["review"] or changed]
        shown = await to_thread(evidence.of_landing, self.project, landed, self.shell.masker)
        return Ending("complete", result, self.worker.review(*reasons), shown)

    async def _give_up(self, problem: Problem) -> Ending:
        details = self.shell.masker.tail(problem.details, evidence.OUTPUT_IN_REASON)
        if problem.conflict:
            self._given_up = True
            return Ending(
                "release", f"It kept conflicting with other work, so it starts again on the new tip.\n\n{details}"
            )
        # A hook's verdict names no commit.
        if self._failure and self._failure.commit and (ending := await self._unless_tip_passes()):
            return ending
        return Ending("fail", f"{problem.summary}\n\n{details}", evidence=evidence.of_check(self._failure))

    async def _unless_tip_passes(self) -> Ending | None:
        """A check that also fails without the card's work says nothing about that work."""
        checks, tip = self.project.checks, await self.worker.patiently(lambda: to_thread(self.project.branch.sync))
        verdict = await checks.run_on_tip(self.draft.worktree, tip, self.shell)
        if verdict.passed:
            checks.remember(tip, verdict)
            return None
        if await to_thread(checks.has_passed, tip):
            cause = "The check now fails on a commit that passed it, so something that it needs here is broken."
            return blocked(f"{cause} {verdict.complaint(500)}", self.worker.options.quota_pause)
        checks.remember(tip, verdict)
        return Ending("release", "The branch has just come to fail the check, so this card can land after all.")

    def _put_away(self, ending: Ending | None) -> None:
        verb = ending.verb if ending else "release"
        spoilt = verb == "fail" or self._given_up or self.claim.lost is not None
        try:
            if not self._landed:
                suffix = history.GIVEN_UP if self._given_up else ""
                self.saved = self.draft.save(self.shell.masker, suffix, share=not spoilt and verb != "complete")
            self.draft.put_away(spoilt)
        except (GitError, OSError) as error:
            # The worktree keeps its note, so it is not used again until its work has been saved.
            log.warning("%s: its work stays in %s. %s", self.claim.name, self.draft.worktree.top, error)

    def _landed_before(self, tip: str) -> str | None:
        """The commit of a run that landed and did not get to say so."""
        if not (runs := self._unreported_runs()):
            return None
        since = datetime.fromisoformat(self.card["created_at"]) - timedelta(days=2)
        landing = self.project.branch.landing_of(self.claim.id, tip, since.isoformat(timespec="seconds"))
        return landing.commit if landing and landing.run in runs else None

    def _unreported_runs(self) -> list[str]:
        """With a remote this very run is among them, since a push can arrive although its answer does not."""
        own = self.claim.runs if self.project.branch.remote else []
        return history.unreported_runs(self.claim.context["notes"]) + own

    def _situation(self, continues: bool) -> prompt.Situation:
        project = self.project
        identity = {} if project.repo.knows_user else project.repo.identity(self.claim.agent.name)
        env = identity | self.draft.worktree.environment(self.shell.env)
        return prompt.Situation(True, project.checks.command, self.claim.may_fail_check, continues, project.plan, env)

    def _subject(self) -> str:
        key, title = self.card["key"] or self.claim.id, self.card["title"]
        subject = (self.project.settings.subject or "{key}: {title}").replace("{key}", key).replace("{title}", title)
        return " ".join(subject.split())

    def _message(self) -> str:
        return f"{self._subject()}\n\n{CARD_TRAILER}: {self.claim.id}\n{RUN_TRAILER}: {self.claim.run}\n"

    def _ticked(self, tree: str) -> str:
        # A subtask is not in the plan, though one of its tasks may have the same words.
        return tree if self.card.get("parent") else self.project.ticked(tree, self.card["key"], self.card["title"])

    def _asked(self) -> str:
        peoples = [one for one in self.claim.context["comments"] if not one["author"].startswith("agent:")]
        asked = [self.card["title"], self.card["body"], peoples]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()
