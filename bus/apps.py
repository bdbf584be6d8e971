from importlib import import_module

from django.apps import AppConfig


class BusConfig(AppConfig):
    name = "bus"

    def ready(self) -> None:
        import_module("bus.upkeep")
