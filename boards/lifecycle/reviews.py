"""Review by agents. A review is a run on the card itself, which stays in review meanwhile."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import Q

from agents import scores
from agents.models import Agent
from boards.lifecycle import cards, operator_actions, runs
from boards.lifecycle.reports import Report
from boards.models import Board, Card, Kind, Outcome, Run, Update
from core import limits, sql
from core.change import Change
from core.errors import Invalid

MAX_REJECTIONS = 2
#: The role under which reviewers are scored.
ROLE = "review"
#: How long rejected work waits for its author. Whoever else reworked it could not review it afterwards.
AUTHOR_WAIT = timedelta(minutes=30)

_QUEUE = f"""
UPDATE boards_card c SET awaits_reviewer = true, failed_by = '{{}}', barred = ARRAY(
    SELECT DISTINCT agent_id FROM boards_run
    WHERE card_id = c.id AND kind = 'work' AND agent_id IS NOT NULL AND (outcome = 'rejected' OR id = c.last_run))
WHERE id = ANY(%(ids)s::text[]) AND hold = '' AND NOT awaits_reviewer AND rejections < {MAX_REJECTIONS}
  AND (SELECT outcome = 'completed' AND review = '' FROM boards_run WHERE id = c.last_run)
"""


def clean_reviewers(owner_id: int, names: Collection[str], earlier: Collection[str] = ()) -> list[str]:
    """The names as they are stored. One of the `earlier` may stay, though its agent has been deleted."""
    if len(names) > limits.REVIEWERS:
        raise Invalid(f"A board may have {limits.REVIEWERS} reviewers.")
    known = Agent.objects.filter(owner_id=owner_id, name__in=names).values_list("name", flat=True)
    if unknown := set(names).difference(known, earlier):
        raise Invalid(f"reviewers: there is no agent {', '.join(sorted(unknown))}.")
    return list(dict.fromkeys(names))


def queue(card_ids: Collection[str]) -> None:
    """Puts cards that are in review before their board's reviewers, except those that a person must see."""
    if card_ids:
        sql.execute(_QUEUE, ids=list(card_ids))


def reviewers_changed(change: Change, board: Board) -> None:
    dropped = Q(board=board, kind=Kind.REVIEW) & ~Q(agent_name__in=board.reviewers)
    runs.end_where(change, dropped, "The agent is no longer one of the board's reviewers.")
    in_review = board.cards.filter(status="in_review")
    if board.reviewers:
        queue(list(in_review.values_list("id", flat=True)))
    else:
        in_review.filter(awaits_reviewer=True).update(awaits_reviewer=False)


def give_verdict(change: Change, report: Report, outcome: str, seen: int | None = None) -> None:
    """Ends a review as approved or rejected. `seen` is as for a completion."""
    if not runs.end_own(change, report, outcome, Kind.REVIEW):
        return
    card, reviewer = Card.objects.select_related("board").get(id=report.card_id), report.agent
    Agent.objects.filter(id=reviewer.agent_id).update(failed_cards=[], trips=0, tripped_until=None)
    scores.count_outcomes("completed", [(reviewer.agent_id, ROLE)])
    if outcome == Outcome.REJECTED:
        _reject(change, card, report)
        return
    if report.text.strip():
        cards.comment(change, card, report.text)
    seen = Run.objects.only("updates_given").get(id=report.run_id).updates_given if seen is None else seen
    if Update.objects.filter(run=report.run_id, n__gt=seen).exists():
        pass_to_person(change, card, f"{reviewer.name} approved it without having read a person's edit or comment.")
    else:
        operator_actions.approve(change, card)


def _reject(change: Change, card: Card, report: Report) -> None:
    card.rejections, card.failed_by = card.rejections + 1, [report.agent.agent_id]
    card.save(update_fields=["rejections", "failed_by"])
    if card.rejections < MAX_REJECTIONS:
        operator_actions.reject(change, card, report.text, AUTHOR_WAIT)
    else:
        cards.comment(change, card, report.text)
        pass_to_person(change, card, f"Reviewers have rejected it twice. {report.agent.name}: {report.text}")


def no_verdict(change: Change, card: Card, agent: Agent) -> None:
    """Another reviewer goes first from now on. After a second time, this one is not asked again."""
    if agent.pk in card.failed_by:
        card.barred = [*card.barred, agent.pk]
        change.needs_a_person = True
    card.failed_by = list({*card.failed_by, agent.pk})
    card.save(update_fields=["barred", "failed_by"])
    scores.count_outcomes("failed", [(agent.pk, ROLE)])


def pass_to_person(change: Change, card: Card, reason: str) -> None:
    Run.objects.filter(id=card.last_run).update(review=reason[: limits.REASON])
    cards.edit_cards(change, [(card, {"awaits_reviewer": False})], "card.review_passed_on")
    change.needs_a_person = True
