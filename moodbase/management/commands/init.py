from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from moodbase.preparing import prepare_home


class Command(BaseCommand):
    help = "Create or upgrade the home and its database. It asks nothing, and is safe to repeat."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        prepare_home()
        if options["verbosity"]:
            self.stdout.write(f"The registry in {settings.HOME} is ready.")
