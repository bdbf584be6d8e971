"""The columns that let the queue's index answer without reading labels, titles or board settings."""

from boards import fields, ordering, routing
from boards.models import Board, Card
from boards.models.card import ANSWER_ROUTE, UNGATED

COLUMNS = ("folded_key", "folded_labels", "claimable", "role", "route", "stage")


def derive(card: Card, board: Board) -> None:
    card.folded_key = card.key.lower()
    card.folded_labels = labels = [label.lower() for label in card.labels]
    card.claimable = not fields.CLAIMABLE.isdisjoint(labels)
    card.role = next((label[5:].strip() for label in labels if label.startswith("role:")), "")
    if card.kind == "answer":
        card.route, card.stage = ANSWER_ROUTE, UNGATED
    else:
        card.route = routing.swapped(routing.rule_for(board.routing, card.title, labels), board.common_rule)
        card.stage = ordering.stage_of(card, board)
