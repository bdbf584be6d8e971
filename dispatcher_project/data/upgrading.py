import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.core.management import call_command
from django.db import connection

from dispatcher_project.data import backup, schema
from dispatcher_project.home import Home

# One of PostgreSQL's single-number advisory locks, which never meet the owners' two-number ones.
_MIGRATING = 0x64697370
_TRY_LOCK = f"""
SELECT pg_try_advisory_xact_lock({_MIGRATING}), set_config('idle_in_transaction_session_timeout', '0', true)
"""

logger = logging.getLogger(__name__)


def upgrade(home: Home) -> None:
    """Applies any migrations that are due, after a backup if there is data to lose."""
    with _migration_lock(), closing(connection):
        applied = schema.applied()
        schema.refuse_newer(applied, "This database")
        if schema.is_current():
            return
        if applied:
            logger.info("The database needs migrations. It is backed up in %s", backup.write_before("upgrade", home))
        call_command("migrate", verbosity=0, skip_checks=True)


@contextmanager
def _migration_lock() -> Iterator[None]:
    """Held by a transaction on a second connection. A session's lock would outlive us in a pooler such as PgBouncer."""
    with closing(connection.copy()) as holder, holder.cursor() as cursor:
        holder.set_autocommit(False)
        # Those who wait do so outside a transaction, or they could take the pooler's last session from the holder.
        while not cursor.execute(_TRY_LOCK).fetchone()[0]:
            holder.rollback()
            time.sleep(0.2)
        yield
        holder.rollback()
