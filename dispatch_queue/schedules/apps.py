from importlib import import_module

from django.apps import AppConfig


class SchedulesConfig(AppConfig):
    name = "dispatch_queue.schedules"

    def ready(self) -> None:
        import_module("dispatch_queue.schedules.tasks")
