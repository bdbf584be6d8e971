"""The bus's part in sweeps, retention, the attention list and deletions. dispatcher_project.signals connects it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F
from django.utils import timezone

from boards.models import Board
from bus.lifecycle import projects, questions
from bus.models import OPEN, Link, Project, Question
from core import sql
from core.change import Change
from dispatch_queue import attention, retention

KEEP_QUESTIONS = timedelta(days=30)

_DUE = "SELECT DISTINCT owner_id FROM bus_question WHERE status = 'pending' AND expires_at <= %(now)s"


def owners_due(now: datetime) -> list[int]:
    return [row.owner_id for row in sql.rows(_DUE, now=now)]


def links_at_limit(owner_id: int, board_ids: list[int]) -> Iterator[attention.Item]:
    full = Link.objects.filter(
        owner_id=owner_id, first__in=board_ids, asked_in_window__gte=F("daily_limit"), window_ends_at__gt=timezone.now()
    )
    for link in full.select_related("first", "second")[: attention.MOST]:
        detail = (
            f"{link} have reached their limit of {link.daily_limit:,} questions a day, and may be in a loop. "
            f"New questions are refused until {link.window_ends_at:%Y-%m-%d %H:%M} UTC, or until you raise the limit."
        )
        key = f"link_at_limit:{link.pk}:{link.daily_limit}:{link.window_ends_at.date()}"
        yield attention.Item(
            "link_at_limit", key, detail, link.first.slug, cure="Stop the loop, or raise the link's daily limit."
        )


def expire_questions(change: Change, **_: Any) -> None:
    # An ending writes to the boards at both ends.
    if not change.busy_boards:
        questions.expire_due(change)


def take_off_the_bus(change: Change, board: Board, **_: Any) -> None:
    projects.leave(change, board)


def revoke_addresses(change: Change, **_: Any) -> None:
    Project.objects.filter(board__owner_id=change.owner_id).delete()


def trim_questions(now: datetime, **_: Any) -> None:
    """An outcome stays, however old, while its asker has yet to hear it."""
    old = Question.objects.filter(~OPEN, asked_at__lt=now - KEEP_QUESTIONS)
    old = old.exclude(reported_at=None, asker__isnull=False, asking_card="")
    retention.delete_by_owner(old.exclude(reported_at__gt=now - timedelta(days=1)))
