from importlib import import_module

from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "dispatch_queue.webhooks"

    def ready(self) -> None:
        import_module("dispatch_queue.webhooks.tasks")
        import_module("dispatch_queue.webhooks.hosts")
