"""What the database holds, by its migrations."""

from collections.abc import Iterable

from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from dispatcher_project.errors import OperatorError

#: An app's label and a migration's name.
Key = tuple[str, str]


def applied() -> list[Key]:
    return sorted(MigrationLoader(connection).applied_migrations)


def refuse_newer(migrations: Iterable[Key], what: str) -> None:
    known = MigrationLoader(None).disk_migrations
    if unknown := [".".join(key) for key in migrations if key not in known]:
        raise OperatorError(f"{what} is from a newer Dispatcher (it has migration {unknown[0]}). Upgrade this one.")


def is_current() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def build(migrations: Iterable[Key]) -> None:
    """Drops our tables, and makes them anew as they were after those migrations."""
    executor = MigrationExecutor(connection)
    executor.migrate([(app, None) for app in executor.loader.migrated_apps])
    executor = MigrationExecutor(connection)
    wanted, everything = set(migrations), executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate(None, plan=[step for step in everything if (step[0].app_label, step[0].name) in wanted])


def tables(migrations: Iterable[Key]) -> list[str]:
    """Our tables after those migrations. Any others in the database are not ours to read or change."""
    state = MigrationLoader(None).project_state(list(migrations))
    models = state.apps.get_models(include_auto_created=True)
    return sorted({model._meta.db_table for model in models if model._meta.managed})
