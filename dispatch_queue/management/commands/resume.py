from collections.abc import Iterable

from boards.lifecycle import operator_actions
from boards.models import Card
from core.change import Change
from dispatch_queue.management.choosing import BulkCommand


class Command(BulkCommand):
    help = "Lift the holds of cards."

    def apply(self, change: Change, chosen: Iterable[Card]) -> int:
        return operator_actions.resume(change, chosen)
