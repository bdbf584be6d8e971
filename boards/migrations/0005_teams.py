import django.contrib.postgres.fields
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0003_teams"),
        ("boards", "0004_attempts"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="board",
            name="answers_questions",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Questions from linked projects become cards for its agents."
            ),
        ),
        migrations.AddField(
            model_name="board",
            name="reviewers",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(),
                blank=True,
                db_default=[],
                default=list,
                help_text="Agents that review in a person's place.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="board",
            name="waits_elsewhere",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            model_name="card",
            name="answer_by",
            field=models.DateTimeField(db_default=None, default=None, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="card",
            name="asked_of",
            field=models.TextField(blank=True, db_default="", default="", editable=False),
        ),
        migrations.AddField(
            model_name="card",
            name="awaits_reviewer",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            model_name="card",
            name="barred",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), db_default=[], default=list, editable=False, size=None
            ),
        ),
        migrations.AddField(
            model_name="card",
            name="depth",
            field=models.PositiveSmallIntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddField(
            model_name="card",
            name="kind",
            field=models.CharField(
                choices=[("work", "Work"), ("review", "Review"), ("answer", "Answer")],
                db_default="work",
                default="work",
                editable=False,
                max_length=6,
            ),
        ),
        migrations.AddField(
            model_name="card",
            name="parent",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="children",
                to="boards.card",
            ),
        ),
        migrations.AddField(
            model_name="card",
            name="rejections",
            field=models.PositiveSmallIntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddField(
            model_name="card",
            name="subtasks",
            field=models.PositiveSmallIntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddField(
            model_name="card",
            name="used_bus",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            model_name="dependency",
            name="from_board",
            field=models.BigIntegerField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="kind",
            field=models.CharField(
                choices=[("work", "Work"), ("review", "Review"), ("answer", "Answer")],
                db_default="work",
                default="work",
                max_length=6,
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="project",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AlterField(
            model_name="run",
            name="outcome",
            field=models.CharField(
                blank=True,
                choices=[
                    ("completed", "Completed"),
                    ("rejected", "Rejected"),
                    ("approved", "Approved"),
                    ("split", "Split"),
                    ("failed", "Failed"),
                    ("released", "Released"),
                    ("asked", "Asked"),
                    ("expired", "Expired"),
                    ("withdrawn", "Withdrawn"),
                    ("cancelled", "Cancelled"),
                ],
                max_length=9,
            ),
        ),
        migrations.AddIndex(
            model_name="board",
            index=models.Index(condition=models.Q(("answers_questions", True)), fields=["id"], name="board_answering"),
        ),
        migrations.AddIndex(
            model_name="card",
            index=models.Index(
                condition=models.Q(("awaits_reviewer", True), ("offered", False)),
                fields=["board", "-rank", "created_at", "id"],
                name="card_review_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="card",
            index=models.Index(condition=models.Q(("parent__isnull", False)), fields=["parent"], name="card_by_parent"),
        ),
        migrations.AddIndex(
            model_name="card",
            index=models.Index(
                condition=models.Q(("answer_by__isnull", False)), fields=["answer_by"], name="card_escalated"
            ),
        ),
        migrations.AddIndex(
            model_name="dependency",
            index=models.Index(
                condition=models.Q(("from_board__isnull", False)),
                fields=["from_board", "board"],
                name="dependency_across",
            ),
        ),
    ]
