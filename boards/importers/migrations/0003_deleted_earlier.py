"""Version 0.1.0 kept no list of deleted tasks. This makes it from the audit log, which has their titles but no keys."""

from django.db import migrations

# One change's entries are a microsecond apart, which shows that an import made a card. A large import logged only ids.
# The card's plan is that of another which the same import made.
FROM_AUDIT_LOG = """
WITH made AS (
    SELECT card, at, changes ->> 'title' AS title FROM audit_entry e
    WHERE action = 'card.created' AND card IN (SELECT card FROM audit_entry WHERE action = 'card.deleted')
      AND (SELECT at - e.at <= (id - e.id) * interval '1 microsecond' FROM audit_entry
           WHERE owner_id = e.owner_id AND action = 'board.imported' AND id > e.id ORDER BY id LIMIT 1)
    UNION ALL
    SELECT jsonb_array_elements_text(changes -> 'cards') COLLATE "C", at, NULL FROM audit_entry
    WHERE action = 'cards.created')
INSERT INTO importers_deletedtask (board_id, key, source)
SELECT b.id, '', (
    SELECT jsonb_object_agg(kind, jsonb_strip_nulls(jsonb_build_object('title', titles.title, 'plan', (
        SELECT source -> kind -> 'plan' FROM boards_card
        WHERE owner_id = b.owner_id AND board_id = b.id AND source ? kind
          AND created_at BETWEEN made.at - interval '0.01 s' AND made.at + interval '0.01 s' LIMIT 1))))
    FROM unnest(ARRAY['plan', 'export']) kind)
FROM audit_entry gone
JOIN boards_board b ON b.owner_id = gone.owner_id AND b.slug = gone.board AND b.created_at < gone.at
JOIN made ON made.card = gone.card,
LATERAL (SELECT made.title UNION SELECT gone.changes ->> 'title') titles
WHERE gone.action = 'card.deleted' AND titles.title IS NOT NULL
"""


class Migration(migrations.Migration):
    dependencies = [("importers", "0002_snapshots_by_name"), ("audit", "0002_append_only")]
    operations = [migrations.RunSQL(["SET CONSTRAINTS ALL IMMEDIATE", FROM_AUDIT_LOG], migrations.RunSQL.noop)]
