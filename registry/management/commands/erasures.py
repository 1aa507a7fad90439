import csv
from argparse import ArgumentParser
from pathlib import Path
from typing import Any, TextIO, cast

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError

from jobs.work import JobError
from registry.rights import erasure
from registry.rights.scrubbing import scrub


class Command(BaseCommand):
    help = "Print the list of erased records, which names nobody, or erase again from such a list after a restore."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--apply", type=Path, metavar="FILE", help="erasures.csv from the home that was replaced")

    def handle(self, *args: Any, apply: Path | None, **options: Any) -> None:
        if apply is None:
            erasure.write_list(erasure.erased_records(), cast(TextIO, self.stdout))
            return
        try:
            listed = erasure.read_list(csv.reader(apply.read_text(encoding="utf-8-sig").splitlines()))
        except (OSError, UnicodeError, csv.Error) as error:
            raise CommandError(f"Cannot read {apply} as a UTF-8 list of erasures: {error}") from None
        except ValidationError as error:
            raise CommandError(error.messages[0]) from None
        erased = erasure.erase_again(listed)
        self.stdout.write(f"Erased {len(erased)} of {len(listed)} listed records. Any others are erased or not here.")
        try:
            scrub()
        except JobError as error:
            raise CommandError(error) from None
