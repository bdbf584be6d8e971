from boards.lifecycle import steering
from dispatch_queue.management.choosing import BulkCommand


class Command(BulkCommand):
    help = "Start cards afresh, whatever their state."
    apply = staticmethod(steering.rerun)
