import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0002_outcomes"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="reports_to",
            field=models.ForeignKey(
                blank=True,
                help_text="Gets its questions first.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="reports",
                to="agents.agent",
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="title",
            field=models.CharField(
                blank=True, db_default="", default="", help_text="Its job in the team.", max_length=200
            ),
        ),
    ]
