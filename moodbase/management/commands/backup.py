from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from moodbase.backups.writing import write_backup
from moodbase.preparing import require_registry


class Command(BaseCommand):
    help = "Write the whole registry and its keys to one new file. It is safe to do while serving."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        require_registry()
        rows = sum(table["rows"] for table in write_backup(file)["tables"].values())
        self.stdout.write(f"Wrote {rows:,} rows to {file}. It holds patients' records and the keys, unencrypted.")
