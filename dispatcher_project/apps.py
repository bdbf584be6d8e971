from importlib import import_module

from django.apps import AppConfig
from django.db.backends.signals import connection_created

from dispatcher_project.database import adapt_to_pooler


class ProjectConfig(AppConfig):
    name = "dispatcher_project"

    def ready(self) -> None:
        # Otherwise tasks would be sent through Celery's default app, to a broker that is not ours.
        import_module("dispatcher_project.celery")
        import_module("dispatcher_project.signals").connect()
        connection_created.connect(adapt_to_pooler)
