from boards.models.board import Board, Grant, Order, Scope
from boards.models.card import CLOSED, UNGATED, WAITING, Card, Comment, Dependency, Hold, Status
from boards.models.run import Outcome, Run

__all__ = [
    "CLOSED",
    "UNGATED",
    "WAITING",
    "Board",
    "Card",
    "Comment",
    "Dependency",
    "Grant",
    "Hold",
    "Order",
    "Outcome",
    "Run",
    "Scope",
    "Status",
]
