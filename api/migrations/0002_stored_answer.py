from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("api", "0001_initial")]

    operations = [
        migrations.AlterModelTable("Receipt", "api_receipt"),
        migrations.RenameModel("Receipt", "StoredAnswer"),
    ]
