from typing import Any

from django.db import migrations, models

# These do the work of two foreign keys, a statement at a time. Row by row, it was a seventh of the time of an import,
# and a third of that of deleting a board. Locks on the owner or board keep their writers apart.
CHECKS = """
CREATE FUNCTION boards_dependencies_written() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF EXISTS (SELECT FROM (SELECT card_id FROM written UNION SELECT blocker_id FROM written) named(id)
               WHERE id IS NOT NULL AND (SELECT true FROM boards_card WHERE id = named.id) IS NULL) THEN
        RAISE foreign_key_violation USING MESSAGE = 'A dependency names a card that does not exist.';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER inserted AFTER INSERT ON boards_dependency REFERENCING NEW TABLE AS written
    FOR EACH STATEMENT EXECUTE FUNCTION boards_dependencies_written();
CREATE TRIGGER updated AFTER UPDATE ON boards_dependency REFERENCING NEW TABLE AS written
    FOR EACH STATEMENT EXECUTE FUNCTION boards_dependencies_written();

CREATE FUNCTION boards_cards_deleted() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF EXISTS (SELECT FROM boards_dependency WHERE card_id = ANY(ARRAY(SELECT id FROM deleted)))
    OR EXISTS (SELECT FROM boards_dependency WHERE blocker_id = ANY(ARRAY(SELECT id FROM deleted))) THEN
        RAISE foreign_key_violation USING MESSAGE = 'A dependency names a card that was deleted.';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER deleted AFTER DELETE ON boards_card REFERENCING OLD TABLE AS deleted
    FOR EACH STATEMENT EXECUTE FUNCTION boards_cards_deleted();
"""
# For dispatch_queue.filters. It leaves out the labels that most cards have, so most writes of a card never touch it.
# Each search reads the whole pending list, so that is kept short.
LABELS = """
CREATE FUNCTION boards_indexed_labels(labels text[]) RETURNS text[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE label text; kept text[];
BEGIN
    FOREACH label IN ARRAY labels LOOP
        IF label <> 'claimable' AND NOT starts_with(label, 'blocked-on:') THEN
            kept := kept || label;
        END IF;
    END LOOP;
    RETURN kept;
END $$;
CREATE INDEX card_by_label ON boards_card USING gin (boards_indexed_labels(folded_labels))
    WITH (gin_pending_list_limit = 256) WHERE boards_indexed_labels(folded_labels) IS NOT NULL;
"""


def card_link(name: str, on_delete: Any, related_name: str, **options: Any) -> Any:
    field = models.ForeignKey(
        "boards.card", on_delete, related_name=related_name, db_index=False, db_constraint=False, **options
    )
    return migrations.AlterField("dependency", name, field)


class Migration(migrations.Migration):
    dependencies = [("boards", "0005_teams")]
    operations = [
        card_link("card", models.CASCADE, "dependencies"),
        card_link("blocker", models.SET_NULL, "dependents", null=True),
        migrations.RunSQL([CHECKS], "DROP FUNCTION boards_dependencies_written, boards_cards_deleted CASCADE"),
        migrations.RunSQL([LABELS], "DROP FUNCTION boards_indexed_labels CASCADE"),
        migrations.AddIndex(
            "card",
            models.Index(
                fields=["assignee", "created_at"], condition=models.Q(assignee__isnull=False), name="card_by_assignee"
            ),
        ),
    ]
