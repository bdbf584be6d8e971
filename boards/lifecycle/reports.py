"""What an agent reports as its run ends, however it ends: cost, tokens, and evidence of its work on the code."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from agents.models import add_usage
from agents.tokens import Caller
from boards.models import BranchTip, Evidence, Run
from core import limits, sql
from core.change import Change

_SPEND = f"""
UPDATE agents_agent a SET {add_usage(cost="(%(by_agent)s::jsonb ->> id::text)::float")}
WHERE id = ANY(ARRAY(SELECT jsonb_object_keys(%(by_agent)s::jsonb)::bigint))
"""


@dataclass(frozen=True, slots=True)
class Report:
    agent: Caller
    card_id: str
    run_id: str
    #: The result, the reason or the question.
    text: str = ""
    cost: float | None = None
    tokens: int | None = None
    #: In the form that the API takes.
    evidence: dict[str, Any] | None = None


def record(change: Change, report: Report) -> None:
    """Keeps the first figures and evidence that a run reports, also if its claim had been taken from it."""
    unreported = Run.objects.filter(id=report.run_id, cost=None, tokens=None)
    if (report.cost, report.tokens) != (None, None) and unreported.update(cost=report.cost, tokens=report.tokens):
        spend(change, [report])
    store_evidence([report])


def spend(change: Change, reports: Iterable[Report]) -> None:
    by_agent: defaultdict[str, float] = defaultdict(float)
    for report in reports:
        if report.cost:
            by_agent[str(report.agent.agent_id)] += report.cost
    if by_agent:
        sql.execute(_SPEND, by_agent=sql.as_json(by_agent), today=change.now.date())


def store_evidence(reports: Sequence[Report]) -> None:
    if rows := [_evidence(report.run_id, report.evidence) for report in reports if report.evidence]:
        Evidence.objects.bulk_create(rows, ignore_conflicts=True)


def note_tip(change: Change, board_id: int, given: dict[str, Any]) -> None:
    """Records how the board's branch stands, unless something later is known: reports can arrive out of order."""
    at = min(given.get("landed_at") or change.now, change.now)
    if not BranchTip.objects.filter(board=board_id, at__gt=at).exists():
        BranchTip(board_id=board_id, at=at, **_checked(given)).save()


def _evidence(run_id: str, given: dict[str, Any]) -> Evidence:
    diff = given.get("diff") or ""
    return Evidence(
        run_id=run_id,
        diff=diff[: limits.DIFF],
        diff_cut=len(diff) > limits.DIFF,
        saved=given.get("saved") or "",
        **_checked(given),
    )


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    check = given.get("check") or {}
    return {
        "branch": given.get("branch") or "",
        "commit": given.get("commit") or "",
        "check_command": check.get("command") or "",
        "check_passed": check.get("passed"),
        "check_output": (check.get("output") or "")[-limits.CHECK_OUTPUT :],
    }
