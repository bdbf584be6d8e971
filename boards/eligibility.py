"""What keeps every agent off a card, whether it is dispatched or claimed by hand."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from boards.models import CLOSED, UNGATED, WAITING, Card, Dependency
from boards.ordering import turns_of


class Reason(NamedTuple):
    code: str
    detail: str


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def to_any_claim(cards: Sequence[Card], now: datetime) -> dict[str, list[Reason]]:
    ordered = {card.board_id for card in cards if card.stage != UNGATED}
    turns = turns_of(ordered) if ordered else {}
    blockers = _open_blockers([card.id for card in cards if card.open_blockers])

    @cache
    def order_waits_for(board_id: int, past_the_gate: bool) -> str:
        turn = turns[board_id]
        return turn.obstacle((turn.gate or 0) + 1 if past_the_gate else UNGATED)

    found: dict[str, list[Reason]] = {}
    for card in cards:
        reasons = found[card.id] = []
        if card.status not in WAITING:
            reasons.append(Reason("not_waiting", f"Its status is {card.status}."))
            continue
        if card.hold:
            reasons.append(Reason("held", f"It is held ({card.hold}). {card.hold_reason}".strip()))
        if card.open_blockers:
            reasons.append(Reason("blocked", f"It waits for {listed(blockers[card.id])}."))
        if (turn := turns.get(card.board_id)) and not turn.admits(card.id, card.stage):
            reasons.append(Reason("out_of_turn", order_waits_for(card.board_id, turn.is_ahead_of(card.stage))))
        if card.not_before and card.not_before > now:
            reasons.append(Reason("not_before", f"It may not start before {moment(card.not_before)}."))
    return found


def moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC"


def _open_blockers(card_ids: list[str]) -> dict[str, list[str]]:
    names = defaultdict(list)
    waits = Dependency.objects.filter(card__in=card_ids, blocker__isnull=False).exclude(blocker__status__in=CLOSED)
    for card_id, blocker_id, key, status, hold in waits.order_by("id").values_list(
        "card", "blocker", "blocker__key", "blocker__status", "blocker__hold"
    ):
        names[card_id].append(f"{key or blocker_id} ({f'held: {hold}' if hold else status})")
    return names
