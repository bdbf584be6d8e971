import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("boards", "0002_tune_tables"),
    ]

    operations = [
        migrations.CreateModel(
            name="ImportChoices",
            fields=[
                (
                    "board",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="boards.board",
                    ),
                ),
                ("meanings", models.JSONField(default=dict)),
                ("paths", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="DeletedTask",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField()),
                ("source", models.JSONField()),
                (
                    "board",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="boards.board"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PlanText",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.TextField(db_collation="C")),
                ("text", models.TextField()),
                (
                    "board",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="boards.board"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("board", "digest"), name="plan_text_digest")],
            },
        ),
    ]
