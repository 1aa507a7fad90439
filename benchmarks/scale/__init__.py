import os

import django

# The list of routes names the export tables, which needs the models.
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
django.setup()
