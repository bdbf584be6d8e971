from importlib import import_module

from django.apps import AppConfig


class DispatchQueueConfig(AppConfig):
    name = "dispatch_queue"
    verbose_name = "Dispatch"

    def ready(self) -> None:
        # Every process that commits a change has to follow it up with a pass and wakes.
        import_module("dispatch_queue.tasks")
