from django.db import migrations

# Finished work leaves dead entries at the head of the queue's indexes. The default threshold, a fifth of the table,
# would let them pile up behind a long history.
EARLY = "autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000, vacuum_index_cleanup = on"


class Migration(migrations.Migration):
    dependencies = [("boards", "0001_initial")]
    operations = [
        migrations.RunSQL(f"ALTER TABLE {table} SET ({EARLY})", migrations.RunSQL.noop)
        for table in ("boards_card", "boards_run")
    ]
