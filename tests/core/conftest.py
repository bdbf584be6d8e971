import pytest
from django.apps import apps
from django.db import connection

from core import broker


@pytest.fixture
def db(django_db_setup, django_db_blocker):
    """The lifecycle's tests really commit, so deferred constraints are checked, and wakes and tasks are sent."""
    kept = ("auth_permission", "django_content_type")
    tables = {model._meta.db_table for model in apps.get_models(include_auto_created=True) if model._meta.managed}
    with django_db_blocker.unblock():
        yield
        # On small tables this takes a fraction of the time of TRUNCATE. The role switches the triggers off.
        deletes = "".join(f"DELETE FROM {table};" for table in tables.difference(kept))
        with connection.cursor() as cursor:
            cursor.execute(f"BEGIN; SET LOCAL session_replication_role = replica; {deletes} COMMIT")
    broker.client().flushall()
