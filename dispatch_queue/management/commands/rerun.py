from collections.abc import Iterable

from boards.lifecycle import steering
from boards.models import Card
from core.change import Change
from dispatch_queue.management.choosing import BulkCommand


class Command(BulkCommand):
    help = "Start cards afresh, whatever their state."

    def apply(self, change: Change, chosen: Iterable[Card]) -> int:
        return steering.rerun(change, chosen)
