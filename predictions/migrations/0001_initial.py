import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('refits', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='CalibrationCheck',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('checked_on', models.DateField()),
                ('results', models.JSONField()),
                ('reported', models.JSONField(default=list)),
                ('version', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='refits.version')),
            ],
        ),
    ]
