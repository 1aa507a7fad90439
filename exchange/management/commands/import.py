import json
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from tqdm import tqdm

from exchange.files.errors import UnreadableFileError
from exchange.files.reading import read_tables
from exchange.importing import printing, sentences
from exchange.importing.checking import Checked, Progress, check_tables
from exchange.importing.mapping import SETTINGS, Mapping, MappingError
from exchange.importing.report import build_report, write_faults
from exchange.importing.sites import Sites
from exchange.importing.storing import begin_undo, finish_undo, store
from exchange.importing.tidying import abandon, tidy_up
from exchange.models.imports import Import
from registry.models import Site
from registry.writing import ConflictError, InvalidDataError

NOTHING_STORED = "Nothing was stored."


class Command(BaseCommand):
    help = "Import a CSV, TSV, Excel, SPSS, Stata, SAS or FHIR file: all of it, or none."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("file", nargs="?", type=Path, metavar="FILE")
        what.add_argument("--undo", type=int, metavar="NUMBER", help="undo the import with this number")
        add = parser.add_argument
        add("--site", metavar="CODE", help="the site of rows that name none")
        add("--create-sites", action="store_true", help="create the sites that the registry does not have")
        add("--date", metavar="YYYY-MM-DD", help="the date of the visits, for a file without dates")
        add("--date-order", choices=SETTINGS["date_order"][1], help="how to read a date such as 03/02/2024")
        add("--coding", choices=SETTINGS["coding"][1], help="how questionnaires' answers are numbered")
        add("--map", type=Path, metavar="FILE", help='a JSON mapping, such as {"columns": {"anxious": "gad1"}}')
        add("--set", action="append", default=[], metavar="NAME=VALUE", help="one entry, such as columns.anxious=gad1")
        add("--save-map", type=Path, metavar="FILE", help="write the mapping, with every column, to edit or reuse")
        add("--dry-run", action="store_true", help="show what is understood, and store nothing")
        add("--faults", type=Path, metavar="FILE", help="write every fault and conflict to a CSV file")
        add("--revise", metavar="REASON", default="", help="confirm that values which differ revise the stored ones")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            if options["file"]:
                self._import(options)
            else:
                self._undo(options["undo"], options["dry_run"])
        except (UnreadableFileError, MappingError, ConflictError, InvalidDataError) as error:
            raise CommandError(printing.printable(f"{error} {NOTHING_STORED}")) from error
        except OSError as error:
            raise CommandError(f"Cannot use {error.filename}: {error.strerror}. {NOTHING_STORED}") from error

    def _import(self, options: dict[str, Any]) -> None:
        mapping, reason = _mapping(options), options["revise"].strip()
        if not options["dry_run"]:
            # First, or a site that a killed import left could be matched and then deleted.
            tidy_up()
        sites = Sites(Site.objects.all(), is_everything=True, may_create=options["create_sites"])
        with _progress_bar() as progress:
            checked = check_tables(read_tables(options["file"]), mapping, sites, progress)
        report = build_report(checked)
        _write_files(checked, report, mapping, options)
        self._print(printing.understanding(report, in_full=options["dry_run"]))
        if not report["questions"] and report["summary"]["rows"]["read"]:
            self._print(printing.counts(report["summary"]))
        if not checked.is_sound or (report["conflict_count"] and not reason):
            raise CommandError(printing.printable("\n".join([NOTHING_STORED, *printing.obstacles(report)])))
        if options["dry_run"]:
            self._print([f"Dry run: this would store {sentences.additions(report['summary']) or 'nothing new'}."])
            return
        record = Import.objects.create(route=Import.Route.COMMAND)
        try:
            with _progress_bar() as progress:
                store(record, checked, reason, progress)
        finally:
            abandon(record)
        undoing = f" `moodbase import --undo {record.pk}` undoes it." if record.change else ""
        self._print([sentences.closing(report["summary"]) + undoing])

    def _undo(self, number: int, is_dry_run: bool) -> None:
        if is_dry_run:
            raise CommandError("--undo has no dry run.")
        tidy_up()
        record = Import.objects.filter(pk=number).first()
        if record is None or not begin_undo(record):
            raise CommandError(f"There is no import {number} that stored anything and is not undone already.")
        finish_undo(record, by=None)
        self._print([f"Import {number} is undone. {sentences.undone(record.summary or {})}"])

    def _print(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.stdout.write(printing.printable(line) + "\n")
        self.stdout.flush()


def _mapping(options: dict[str, Any]) -> Mapping:
    mapping = Mapping.parse(options["map"].read_bytes()) if options["map"] else Mapping()
    for name in ("site", "date", "date_order", "coding"):
        if options[name]:
            mapping.set((name,), options[name])
    for entry in options["set"]:
        mapping.set_from_text(entry)
    return mapping


def _write_files(checked: Checked, report: dict[str, Any], mapping: Mapping, options: dict[str, Any]) -> None:
    for name in ("faults", "save_map"):
        if options[name] and options[name].exists() and options[name].samefile(options["file"]):
            raise CommandError(f"--{name.replace('_', '-')} would overwrite the file that is being imported.")
    if options["faults"]:
        with options["faults"].open("w", encoding="utf-8-sig", newline="") as file:
            write_faults(checked.findings, file)
    if options["save_map"]:
        columns = {
            each["key"]: "@".join(filter(None, [each["target"] or "ignore", each["visit"]]))
            for each in report["columns"]
        }
        document = mapping.to_json(for_reuse=True) | {"columns": columns}
        options["save_map"].write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    with tqdm(total=1, disable=None, leave=False, delay=1, bar_format="{desc} {bar} {percentage:3.0f}%") as bar:

        def progress(fraction: float, message: str) -> None:
            bar.set_description_str(message, refresh=False)
            bar.update(fraction - bar.n)

        yield progress
