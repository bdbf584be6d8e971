"""Cards that callers create one at a time. Those of one caller and board are stored with the statements of one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from django.utils import timezone

from agents.members import workspaces
from agents.tokens import Caller
from boards import access, card_input, representations
from boards.lifecycle import cards, rows
from boards.representations import Representation
from core.change import DISPATCHER, Change


class IdempotencyKey(Protocol):
    def earlier_answer(self) -> Any: ...

    def store(self, answer: Any) -> None: ...


@dataclass(frozen=True, eq=False)
class NewCard:
    caller: Caller
    #: Its fields, as the API takes them.
    given: cards.Fields
    key: IdempotencyKey | None = None


def create(change: Change, wanted: Sequence[NewCard]) -> list[Representation]:
    """If one card is refused, or two have the same idempotency key, it raises for them all."""
    answers: dict[NewCard, Representation] = {}
    groups: defaultdict[tuple[Caller, str], list[NewCard]] = defaultdict(list)
    for one in wanted:
        workspaces.confirm(one.caller)
        if one.key and (earlier := one.key.earlier_answer()):
            answers[one] = earlier
        else:
            groups[one.caller, one.given["board"]].append(one)
    ids: dict[NewCard, str] = {}
    for (caller, slug), group in groups.items():
        board = access.find_board(caller, slug)
        made = rows.unsaved(card_input.as_stored(caller, board, [one.given for one in group]))
        change.actor, change.now = caller.actor, timezone.now()
        cards.create_cards(change, board, made)
        change.settle()
        change.actor = DISPATCHER
        ids.update(zip(group, (card.id for card in made), strict=True))
    for one, card in zip(ids, representations.cards([*ids.values()]), strict=True):
        answers[one] = card
        if one.key:
            one.key.store(card)
    return [answers[one] for one in wanted]
