from django.db import migrations

# Finished work leaves dead entries at the head of the queue's indexes. The default threshold, a fifth of the table,
# would let them pile up behind a long history.
EARLY = "autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000, vacuum_index_cleanup = on"
# Django adds an index for LIKE to a text key. These keys are collated "C", so it would only repeat the primary key.
REPEATS = {"boards_card": "boards_card_id_8b401bb0_like", "boards_run": "boards_run_id_02ea535e_like"}


class Migration(migrations.Migration):
    dependencies = [("boards", "0001_initial")]
    operations = [
        migrations.RunSQL(f"ALTER TABLE {table} SET ({EARLY}); DROP INDEX {index}", migrations.RunSQL.noop)
        for table, index in REPEATS.items()
    ]
