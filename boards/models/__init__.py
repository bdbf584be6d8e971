from boards.models.board import Board, Grant, Order, Scope
from boards.models.card import UNGATED, Card, Comment, Dependency, Hold, Kind, Reservation, Status
from boards.models.run import BranchTip, Evidence, LogLine, Outcome, Run, Update
from boards.terms import CLOSED, HANDED_IN, WAITING

__all__ = [
    "CLOSED",
    "HANDED_IN",
    "UNGATED",
    "WAITING",
    "Board",
    "BranchTip",
    "Card",
    "Comment",
    "Dependency",
    "Evidence",
    "Grant",
    "Hold",
    "Kind",
    "LogLine",
    "Order",
    "Outcome",
    "Reservation",
    "Run",
    "Scope",
    "Status",
    "Update",
]
