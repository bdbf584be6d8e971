from django.apps import AppConfig


class DispatchQueueConfig(AppConfig):
    name = "dispatch_queue"
    verbose_name = "Dispatch"
