from importlib import import_module

from django.apps import AppConfig


class ProjectConfig(AppConfig):
    name = "dispatcher_project"

    def ready(self) -> None:
        # Otherwise tasks would be sent through Celery's default app, to a broker that is not ours.
        import_module("dispatcher_project.celery")
