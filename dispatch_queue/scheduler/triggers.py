from dispatch_queue.scheduler.passes import dispatch as dispatch
from dispatch_queue.scheduler.passes import preview as preview
