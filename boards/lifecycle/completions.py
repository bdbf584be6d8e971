"""Results. Many are recorded with the same few statements as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from agents import scores
from boards.lifecycle import answers, dependencies, idle_cards, parking, reports, retries, reviews, runs
from boards.lifecycle.reports import Report
from boards.models import WAITING, Card, Kind, Run
from core import sql
from core.change import Change
from core.errors import Conflict, Refusal

_MISSED_UPDATE = "A person edited the card or commented on it after the agent last looked."

_RUNS = """
SELECT r.id, r.agent_id, r.card_id, r.board_id, r.outcome, r.reason, r.claimed_at, r.updates_given,
       r.kind, c.role, c.used_bus, b.slug AS board, b.review, b.has_reviewers,
       (SELECT true FROM boards_dependency WHERE blocker_id = r.card_id LIMIT 1) AS has_dependents,
       (SELECT coalesce(max(n), 0) FROM boards_update WHERE run_id = r.id) AS updates
FROM boards_run r
LEFT JOIN LATERAL (SELECT role, used_bus FROM boards_card WHERE id = r.card_id LIMIT 1) c ON true
LEFT JOIN LATERAL (SELECT slug, review, reviewers <> '{}' AS has_reviewers FROM boards_board
                   WHERE id = r.board_id LIMIT 1) b ON true
WHERE r.id = ANY(%(ids)s::text[])
"""


class BoardBusy(Conflict):
    """Such a call is made again later, so that it does not hold up the rest of its batch."""

    def __init__(self) -> None:
        super().__init__("busy", "A long job is changing this card's board.")


@dataclass(frozen=True, slots=True)
class Completion(Report):
    #: A reason to send the result to review on any board.
    review: str = ""
    #: The number of the last update that the result takes into account. None: the last that a heartbeat gave.
    seen: int | None = None


def complete(change: Change, completions: Sequence[Completion]) -> list[Refusal | None]:
    """Records results. Refusals are returned, not raised: the others commit, and so does a replaced run's result.

    A pass must follow. `frees_work` is set only if cards were let go that had waited for these.
    """
    found = {run.id: run for run in sql.rows(_RUNS, ids=[one.run_id for one in completions])}
    held_up = idle_cards.held_up(change, [one.card_id for one in completions])
    accepted: dict[str, Completion] = {}
    refusals: list[Refusal | None] = []
    for one in completions:
        run = found.get(one.run_id)
        if run is None or not runs.belongs(run, one.agent, one.card_id) or run.claimed_at is None:
            refusals.append(runs.refusal_for(run, one.agent, one.card_id, one.run_id))
        elif run.kind == Kind.REVIEW:
            refusals.append(runs.wrong_kind(run.kind))
        elif run.id in accepted or run.outcome in ("completed", "rejected"):
            refusals.append(None)
        # An answer is also written to the board that asked.
        elif run.board_id in change.busy_boards or (change.busy_boards and run.kind == Kind.ANSWER):
            refusals.append(BoardBusy())
        elif run.card_id in held_up:
            runs.keep_lease(change, run.id)
            refusals.append(BoardBusy())
        elif run.used_bus and run.outcome in ("", "asked") and parking.park(change, one):
            refusals.append(None)
        elif not run.outcome or _reopen_for_late_result(change, run):
            accepted[run.id] = one
            refusals.append(None)
        else:
            refusals.append(runs.refusal_for(run, one.agent, one.card_id, one.run_id))
            if run.card_id:
                Run.objects.filter(id=run.id, result="").update(result=one.text)
            reports.record(change, one)
    if accepted:
        _accept(change, [(found[run_id], one) for run_id, one in accepted.items()])
    return refusals


def _accept(change: Change, results: list[tuple[Any, Completion]]) -> None:
    by_run, closed, to_review = {}, [], []
    for run, one in results:
        missed = run.updates > (run.updates_given if one.seen is None else one.seen)
        is_work = run.kind == Kind.WORK
        review = one.review or (_MISSED_UPDATE if missed else "") if is_work else ""
        status = "in_review" if review or (run.review and is_work) else "done"
        if status == "in_review" and run.has_reviewers:
            to_review.append(run.card_id)
        by_run[run.id] = (one.text, one.cost, one.tokens, review, status)
        changes = {"run": run.id, "status": ["in_progress", status]}
        changes |= ({"late": True} if run.outcome else {}) | ({"review": review[:1000]} if review else {})
        change.record("card.completed", changes, board=run.board, card=one.card_id, actor=one.agent.actor)
        change.needs_a_person |= bool(review)
        if status == "done" and run.has_dependents:
            closed.append(run.card_id)
        if one.evidence and one.evidence.get("commit"):
            reports.note_tip(change, run.board_id, one.evidence)
    runs.store_end(change, by_run, "", "completed", by_run)
    dependencies.release(closed)
    reviews.queue(to_review)
    for run, one in results:
        if run.kind == Kind.ANSWER:
            # An answer that its agent wants a person to look at is none.
            answers.deliver(change, one, "" if one.review else one.text)
    scores.count_outcomes("completed", ((run.agent_id, run.role) for run, _ in results))
    reports.spend(change, (one for _, one in results))
    reports.store_evidence([one for _, one in results])
    change.frees_work |= bool(closed) or any(run.kind == Kind.ANSWER for run, _ in results)


def _reopen_for_late_result(change: Change, run: Any) -> bool:
    """Whether an expired claim's card still waits, untouched, for this result. If so, any offer of it is withdrawn."""
    untouched = Card.objects.filter(
        id=run.card_id, last_run=run.id, status__in=WAITING, board__grants__agent_id=run.agent_id
    )
    if run.outcome != "expired" or not untouched.exists() or (run.used_bus and parking.awaited(run.card_id)):
        return False
    runs.end_where(change, Q(card_id=run.card_id), "An earlier claim's result arrived.")
    retries.refund(change, Q(id=run.id))
    return True
