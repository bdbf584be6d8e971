"""Version 0.1.0 kept no list of deleted tasks. This makes it from the audit log, so that they stay deleted."""

from django.db import migrations

# One change's entries are a microsecond apart, which shows that an import made a card. Its plan is that of the imported
# card which was made next to it.
FROM_AUDIT_LOG = """
INSERT INTO importers_deletedtask (board_id, key, source)
SELECT b.id, made.changes ->> 'key', (
    SELECT jsonb_object_agg(kind, jsonb_strip_nulls(jsonb_build_object('title', made.changes -> 'title', 'plan', (
        SELECT source -> kind -> 'plan' FROM boards_card
        WHERE owner_id = b.owner_id AND board_id = b.id AND source ? kind
          AND created_at BETWEEN made.at - interval '0.1 s' AND made.at + interval '0.1 s' LIMIT 1))))
    FROM unnest(ARRAY['plan', 'export']) kind)
FROM audit_entry gone
JOIN boards_board b ON b.owner_id = gone.owner_id AND b.slug = gone.board AND b.created_at < gone.at
JOIN audit_entry made ON made.card = gone.card AND made.action = 'card.created'
WHERE gone.action = 'card.deleted' AND made.changes ->> 'key' <> ''
  AND (SELECT at - made.at <= (id - made.id) * interval '1 microsecond' FROM audit_entry
       WHERE owner_id = made.owner_id AND action = 'board.imported' AND id > made.id ORDER BY id LIMIT 1)
  AND NOT EXISTS (SELECT FROM boards_card
                  WHERE board_id = b.id AND folded_key <> '' AND folded_key = lower(made.changes ->> 'key'))
ORDER BY gone.id
"""


class Migration(migrations.Migration):
    dependencies = [("importers", "0002_snapshots_by_name"), ("audit", "0002_append_only")]
    operations = [migrations.RunSQL(["SET CONSTRAINTS ALL IMMEDIATE", FROM_AUDIT_LOG], migrations.RunSQL.noop)]
