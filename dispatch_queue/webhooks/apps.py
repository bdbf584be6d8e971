from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "dispatch_queue.webhooks"
