from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import migrations, models

# These do the work of two foreign keys, a statement at a time. Row by row, it was a seventh of the time of an import,
# and a third of that of deleting a board. They lock as foreign keys do: whichever of a write and a delete comes second
# waits for the first to end, and then sees what it did.
CHECKS = """
CREATE FUNCTION boards_dependencies_written() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF EXISTS (SELECT FROM (SELECT card_id FROM written UNION SELECT blocker_id FROM written) named(id)
               WHERE id IS NOT NULL AND (SELECT true FROM boards_card WHERE id = named.id FOR KEY SHARE) IS NULL) THEN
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
# Django's foreign keys would let a deleted card's id come back before the commit, which takes a second look-up a card.
RESTRICT = """
ALTER TABLE {table} DROP CONSTRAINT {name}, ADD CONSTRAINT {name}
    FOREIGN KEY (card_id) REFERENCES boards_card ON DELETE RESTRICT DEFERRABLE INITIALLY DEFERRED
"""
CARD_KEYS = {
    "boards_comment": "boards_comment_card_id_27f001a1_fk_boards_card_id",
    "boards_run": "boards_run_card_id_aab5be63_fk_boards_card_id",
}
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
        migrations.RunSQL([LABELS], "DROP FUNCTION boards_indexed_labels"),
        *(
            migrations.RunSQL(RESTRICT.format(table=table, name=name), migrations.RunSQL.noop)
            for table, name in CARD_KEYS.items()
        ),
        migrations.AddField(
            "card",
            "indexed_labels",
            models.GeneratedField(
                expression=models.Func("folded_labels", function="boards_indexed_labels"),
                output_field=ArrayField(models.TextField()),
                db_persist=True,
                null=True,
            ),
        ),
        migrations.AddIndex(
            "card",
            GinIndex(
                fields=["indexed_labels"],
                condition=models.Q(indexed_labels__isnull=False),
                gin_pending_list_limit=256,
                name="card_by_label",
            ),
        ),
        migrations.AddField(
            "board", "common_rule", models.PositiveSmallIntegerField(default=0, db_default=0, editable=False)
        ),
        migrations.RemoveIndex("card", "card_pinned"),
        migrations.AddIndex(
            "card",
            models.Index(
                fields=["assignee", "created_at"], condition=models.Q(assignee__isnull=False), name="card_by_assignee"
            ),
        ),
    ]
