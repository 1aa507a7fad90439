from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from moodbase.backups.archive import open_backup
from moodbase.preparing import require_prepared_home
from moodbase.verifying import find_problems


class Command(BaseCommand):
    help = "Check the database, its keys, its append-only guards and the caches. It changes nothing."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("backup", nargs="?", type=Path, help="check this backup's checksums instead")

    def handle(self, *args: Any, backup: Path | None, **options: Any) -> None:
        if backup:
            with open_backup(backup) as (_, manifest):
                self.stdout.write(f"The backup of {manifest['created_at']} is whole.")
            return
        require_prepared_home()
        if problems := list(find_problems()):
            raise CommandError("\n".join(["The registry has problems:", *problems]))
        self.stdout.write("The database, its keys, its guards and the caches are sound.")
