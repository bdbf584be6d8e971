"""What a card's own fields must say for it to be dispatched. boards.ordering adds its board's order.

Each rule is stated for PostgreSQL, which keeps `Card.candidate` and the queue's index by it, and beside that for
Python, which explains it. A property test checks that the two agree. A change to a `lookup` needs a migration.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Q

from boards.terms import WAITING


class Rule(NamedTuple):
    #: The code under which `why` reports it.
    code: str
    #: The cards that pass.
    lookup: dict[str, Any]
    #: Whether a card fails it at a given time.
    stops: Callable[[Any, datetime], object]
    #: A format that is given `card`, and `blockers` in words.
    words: str
    #: Whether it also refuses a claim by hand.
    binding: bool = True


_TIME = "%Y-%m-%d %H:%M:%S UTC"
RULES = (
    Rule(
        "not_waiting",
        {"status__in": WAITING},
        lambda card, _: card.status not in WAITING,
        "Its status is {card.status}.",
    ),
    Rule("held", {"hold": ""}, lambda card, _: card.hold, "It is held ({card.hold}). {card.hold_reason}"),
    Rule("blocked", {"open_blockers": 0}, lambda card, _: card.open_blockers, "It waits for {blockers}."),
    Rule(
        "not_before",
        {"due_at__isnull": True},
        lambda card, now: card.not_before and card.not_before > now,
        f"It may not start before {{card.not_before:{_TIME}}}.",
    ),
    Rule(
        "not_claimable", {"claimable": True}, lambda card, _: not card.claimable, "It has no 'claimable' label.", False
    ),
    Rule(
        "retry_backoff",
        {"due_at__isnull": True},
        lambda card, _: card.due_at and card.due_at != card.not_before,
        f"It failed, and is tried again at {{card.due_at:{_TIME}}}.",
        False,
    ),
)
CANDIDATE = Q(**{name: value for rule in RULES for name, value in rule.lookup.items()})
