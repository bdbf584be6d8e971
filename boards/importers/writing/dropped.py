"""Holds the cards whose tasks have left their file."""

from boards.eligibility import listed
from boards.importers.merging.matching import Match, kind_of
from boards.importers.records import Plan
from boards.lifecycle import cards
from boards.models import CLOSED, WAITING, Card
from core.batches import batched
from core.change import Change

_HOLD = {
    "hold": "manual",
    "hold_reason": "It is no longer in the file that it came from. Cancel it, or resume it if it is still wanted.",
}


class Dropped:
    def __init__(self, change: Change, plan: Plan, matches: list[Match]) -> None:
        self._change, self._plan = change, plan
        self.to_hold = {match.id for match in matches}
        #: The position and name of each open card that was held, or left as it is.
        self.held: list[tuple[int, str]] = []
        self._left: list[tuple[int, str]] = []

    def hold(self, card_ids: set[str]) -> None:
        """The snapshot notes the hold, so it is lifted if the task returns, and not renewed once a person lifts it."""
        kind = kind_of(self._plan)
        for batch in batched(sorted(self.to_hold & card_ids), cards.BATCH):
            edits = []
            for card in Card.objects.filter(id__in=batch).exclude(status__in=CLOSED).defer("body").order_by("position"):
                source = card.source or {}
                noted = source.get(kind, {})
                if card.status in WAITING and not card.hold and noted.get("hold_reason") != _HOLD["hold_reason"]:
                    edits.append((card, _HOLD | {"source": source | {kind: noted | _HOLD}}))
                    self.held.append((card.position, card.ref))
                else:
                    self._left.append((card.position, card.ref))
            cards.edit_cards(self._change, edits)

    def warn(self) -> None:
        for some, words in (
            (self.held, "so held and left on the board: {}. Cancel or resume them."),
            (self._left, "and left as they are: {}."),
        ):
            if names := [name for _, name in sorted(some)]:
                message = f"No longer in the file, {words.format(listed(names, 10))}"
                self._plan.warnings.add("cards not in the file", message)
