from boards.lifecycle import steering
from dispatch_queue.management.choosing import BulkCommand


class Command(BulkCommand):
    help = "Lift the holds of cards."
    apply = staticmethod(steering.resume)
