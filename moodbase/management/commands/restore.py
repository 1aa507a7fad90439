from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from moodbase.backups.restoring import restore_backup


class Command(BaseCommand):
    help = "Restore a backup into an empty home, on SQLite or PostgreSQL. It never overwrites data."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        manifest = restore_backup(file)
        self.stdout.write(f"Restored the registry into {settings.HOME}, as it stood at {manifest['created_at']}.")
        self.stdout.write("To repeat later erasures, run `moodbase erasures --apply` on the old home's erasures.csv.")
