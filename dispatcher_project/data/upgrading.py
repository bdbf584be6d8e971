import logging

from django.core.management import call_command
from django.db import connection

from dispatcher_project.data import backup, schema
from dispatcher_project.home import Home

# One of PostgreSQL's single-number advisory locks, which never meet the owners' two-number ones.
_MIGRATING = 0x64697370

logger = logging.getLogger(__name__)


def upgrade(home: Home) -> None:
    """Applies any migrations that are due, after a backup if there is data to lose."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATING])
    try:
        applied = schema.applied()
        schema.refuse_newer(applied, "This database")
        if schema.is_current():
            return
        if applied:
            logger.info("The database needs migrations. It is backed up in %s", backup.write_before("upgrade", home))
        call_command("migrate", verbosity=0, skip_checks=True)
    finally:
        connection.close()  # Frees the lock.
