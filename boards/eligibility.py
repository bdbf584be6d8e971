"""Why cards are not ready, in words: the rules of boards.models.readiness, and their boards' order."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from boards import ordering
from boards.models import CLOSED, UNGATED, WAITING, Card, Dependency, Kind
from boards.models.card import name_of
from boards.models.readiness import RULES


class Reason(NamedTuple):
    code: str
    detail: str


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC"


def reasons(cards: Sequence[Card], now: datetime, *, by_hand: bool = False) -> dict[str, list[Reason]]:
    """By card id, what keeps every agent off it. With `by_hand`, only what also refuses a manual claim."""
    ordered = {card.board_id for card in cards if card.stage != UNGATED}
    progress = ordering.progress_of(ordered) if ordered else {}
    blockers = _open_blockers([card.id for card in cards if card.open_blockers])
    order_waits_for = cache(ordering.Progress.waits_for)

    def broken(card: Card, binding: bool) -> list[Reason]:
        return [
            Reason(rule.code, rule.words.format(card=card, blockers=listed(blockers[card.id])).strip())
            for rule in RULES
            if rule.binding == binding and rule.stops(card, now)
        ]

    def of(card: Card) -> list[Reason]:
        found = broken(card, True)
        if card.status not in WAITING:
            return found[:1]
        if card.kind == Kind.WORK and (board := progress.get(card.board_id)) and not board.admits(card.id, card.stage):
            found.append(Reason("out_of_turn", order_waits_for(board, board.is_past_gate(card.stage))))
        return found if by_hand else found + broken(card, False)

    return {card.id: of(card) for card in cards}


def _open_blockers(card_ids: list[str]) -> defaultdict[str, list[str]]:
    names = defaultdict(list)
    waits = Dependency.objects.filter(card__in=card_ids, blocker__isnull=False).exclude(blocker__status__in=CLOSED)
    for card_id, elsewhere, slug, ref, key, title, status, hold in waits.order_by("id").values_list(
        "card", "from_board", "board__slug", "ref", "blocker__key", "blocker__title", "blocker__status", "blocker__hold"
    ):
        # The reader may have no grant on the other board, so it learns no more of that card's name than the label says.
        name = f"{slug}#{key if key.lower() == ref else ref}" if elsewhere else name_of(key, title)
        names[card_id].append(f"{name} ({f'held: {hold}' if hold else status})")
    return names
