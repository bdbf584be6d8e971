from importlib import import_module

from django.apps import AppConfig


class ApiConfig(AppConfig):
    name = "api"

    def ready(self) -> None:
        # Workers trim receipts, though they serve no request.
        import_module("api.idempotency")
