"""What the server is shown of a card's work. All of it is masked before it is cut."""

from datetime import UTC, datetime

from harness.project import Project
from harness.repo import gitlinks
from harness.repo.branch import FAILING_TRAILER
from harness.repo.landing import Landed
from harness.secrets import Masker
from harness.server import Json
from harness.shell import Verdict

DIFF_CHARACTERS = 200_000
DIFF_CUT = "\n[The diff is cut here. `git show` has the rest.]\n"
OUTPUT_IN_REASON = 6_000


def of_check(verdict: Verdict | None) -> Json:
    if verdict is None:
        return {}
    return {"check": {"command": verdict.command, "passed": verdict.passed, "output": verdict.output}}


def of_landing(project: Project, landed: Landed, masker: Masker) -> Json:
    at, verdict = datetime.fromtimestamp(landed.at, UTC), landed.verdict
    if landed.earlier:
        seconds, _, message = project.repo.git("log", "-1", "--format=%ct %B", landed.commit, "--").partition(" ")
        at = datetime.fromtimestamp(int(seconds), UTC)
        if project.checks.command:
            verdict = Verdict(masker.mask(project.checks.command), FAILING_TRAILER not in message.splitlines(), "")
    # Twice what is kept is masked, so that a secret across the cut is still whole when it is looked for.
    whole = gitlinks.diff(project.repo, f"{landed.commit}^", landed.commit)
    diff = masker.tail(whole[: 2 * DIFF_CHARACTERS], 4 * DIFF_CHARACTERS) + "\n"
    if max(len(whole), len(diff)) > DIFF_CHARACTERS:
        diff = diff[: DIFF_CHARACTERS - len(DIFF_CUT)] + DIFF_CUT
    landing = {"branch": project.branch.name, "commit": landed.commit, "landed_at": at.isoformat(), "diff": diff}
    return landing | of_check(verdict)
