"""Version 0.1.0 stored each import snapshot as an array. This names its fields."""

from django.db import migrations

BY_NAME = """
UPDATE boards_card SET source = (
    SELECT jsonb_object_agg(kind, (
        SELECT jsonb_object_agg(name, snapshot -> (n::int - 1))
        FROM unnest(ARRAY['plan', 'identity', 'title', 'body', 'status', 'priority', 'labels', 'assignee_id', 'hold',
                          'not_before', 'order', 'position', 'wave']) WITH ORDINALITY AS names(name, n)))
    FROM jsonb_each(source) AS snapshots(kind, snapshot))
WHERE 'array' IN (jsonb_typeof(source -> 'plan'), jsonb_typeof(source -> 'export'))
"""


class Migration(migrations.Migration):
    dependencies = [("importers", "0001_initial")]
    # A restore goes back through the migrations only with empty tables. Later migrations in its transaction cannot
    # alter a table whose foreign keys are still to be checked.
    operations = [migrations.RunSQL(["SET CONSTRAINTS ALL IMMEDIATE", BY_NAME], migrations.RunSQL.noop)]
