"""Creating, editing and deleting schedules, and making their cards."""

from datetime import UTC, datetime
from typing import Any

from django.db.models import QuerySet

from boards import fields
from boards.lifecycle import cards
from boards.models import CLOSED, Board, Card
from core import sql
from core.change import DISPATCHER, Change, apply_fields, change
from core.errors import Conflict, Refusal
from dispatch_queue.schedules import cron
from dispatch_queue.schedules.models import Schedule

MOST_PER_OWNER = 1000
_TIMING = ("cron", "timezone", "enabled")

_OWNERS_DUE = """
SELECT DISTINCT owner_id FROM schedules_schedule s
WHERE next_at <= %(now)s AND (SELECT is_active FROM auth_user WHERE id = s.owner_id)
"""


def create_schedule(change: Change, board: Board, **values: Any) -> Schedule:
    if Schedule.objects.filter(owner_id=change.owner_id).count() >= MOST_PER_OWNER:
        raise Conflict("too_many_schedules", f"An owner may have {MOST_PER_OWNER:,} schedules. Delete one first.")
    schedule = Schedule(owner_id=change.owner_id, board=board, created_at=change.now, **_cleaned(values, change.now))
    _check(schedule)
    _advance(schedule, change.now)
    schedule.save()
    _record(change, schedule, "created", {name: getattr(schedule, name) for name in _TIMING})
    return schedule


def edit_schedule(change: Change, schedule: Schedule, **wanted: Any) -> None:
    if not (changes := apply_fields(schedule, _cleaned(wanted, change.now))):
        return
    _check(schedule)
    if changes.keys() & _TIMING:
        _advance(schedule, change.now)
    schedule.save()
    if "board" in changes:
        changes["board"] = [board.slug for board in changes["board"]]
    if "body" in changes:
        changes["body"] = [text[:1000] for text in changes["body"]]
    _record(change, schedule, "edited", changes)


def delete_schedule(change: Change, schedule: Schedule) -> None:
    """The cards that it has made stay."""
    _record(change, schedule, "deleted", {})
    schedule.delete()


def owners_due(now: datetime) -> list[int]:
    return [row.owner_id for row in sql.rows(_OWNERS_DUE, now=now)]


def make_due_cards(owner_id: int, now: datetime) -> None:
    """Each schedule has a transaction of its own, so one whose card is refused holds up no other."""
    due = Schedule.objects.filter(owner_id=owner_id, next_at__lte=now)
    for schedule_id in list(due.order_by("next_at", "id").values_list("id", flat=True)):
        try:
            _run_if_due(owner_id, due.filter(id=schedule_id))
        except Refusal as refusal:
            _run_if_due(owner_id, due.filter(id=schedule_id), f"its card was refused: {refusal.detail}")


def _run_if_due(owner_id: int, if_still_due: QuerySet[Schedule], why_not: str = "") -> None:
    with change(owner_id, DISPATCHER) as current:
        # It is read again under the owner's lock, so of two workers that race, the second finds nothing due.
        # One on a board that a long job has locked stays due.
        if not (schedule := if_still_due.exclude(board__in=list(current.busy_boards)).select_related("board").first()):
            return
        if Card.objects.filter(id=schedule.last_card).exclude(status__in=CLOSED).exists():
            why_not = f"the last card, {schedule.last_card}, is unfinished."
        if why_not:
            _skip(current, schedule, why_not)
        else:
            _make_card(current, schedule)
        _advance(schedule, current.now)
        schedule.save()


def _make_card(change: Change, schedule: Schedule) -> None:
    schedule.last_card = cards.create_card(change, schedule.board, **_template(schedule)).id
    schedule.last_at, schedule.skipped, schedule.skipped_at, schedule.skip_reason = change.now, 0, None, ""
    _record(change, schedule, "ran", {}, card=schedule.last_card)


def _skip(change: Change, schedule: Schedule, reason: str) -> None:
    # Only the first of a series is logged: a schedule can be due every minute.
    if reason != schedule.skip_reason:
        _record(change, schedule, "skipped", {"reason": reason}, card=schedule.last_card)
    schedule.skipped, schedule.skipped_at, schedule.skip_reason = schedule.skipped + 1, change.now, reason


def _advance(schedule: Schedule, now: datetime) -> None:
    """Counts from now and not from the time that was due, so an outage leaves one card and not one for each time."""
    times = cron.times_after(schedule.cron, schedule.timezone, now, 1) if schedule.enabled else []
    schedule.next_at = times[0].astimezone(UTC) if times else None


def _template(schedule: Schedule) -> dict[str, Any]:
    labels = fields.clean_labels([*schedule.labels, "claimable"])
    return {"title": schedule.title, "body": schedule.body, "labels": labels, "priority": schedule.priority}


def _cleaned(values: dict[str, Any], now: datetime) -> dict[str, Any]:
    readers: dict[str, Any] = {
        "cron": lambda text: cron.read_expression(text, now),
        "timezone": cron.read_zone,
        "labels": fields.clean_labels,
    }
    return {name: readers[name](value) if name in readers else value for name, value in values.items()}


def _check(schedule: Schedule) -> None:
    """A template that could make no card is refused now, rather than in the night."""
    template = _template(schedule)
    fields.check(Card(**template, position=0, folded_labels=[label.lower() for label in template["labels"]]))


def _record(change: Change, schedule: Schedule, what: str, details: dict[str, Any], card: str = "") -> None:
    entry = {"schedule": schedule.pk, "title": schedule.title} | details
    change.record(f"schedule.{what}", entry, board=schedule.board.slug, card=card)
