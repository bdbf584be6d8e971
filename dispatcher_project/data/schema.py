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
    loader = MigrationLoader(None)
    known = {*loader.disk_migrations, *(key for each in loader.replacements.values() for key in each.replaces)}
    if unknown := [".".join(key) for key in migrations if key not in known]:
        raise OperatorError(f"{what} is from a newer Dispatcher (it has migration {unknown[0]}). Upgrade this one.")


def is_current() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def tables(migrations: Iterable[Key]) -> list[str]:
    """Our tables after those migrations. Any others in the database are not ours to read or change."""
    loader = MigrationLoader(None, replace_migrations=False)
    models = loader.project_state(list(migrations)).apps.get_models(include_auto_created=True)  # type: ignore[arg-type]
    return sorted({model._meta.db_table for model in models if model._meta.managed})
