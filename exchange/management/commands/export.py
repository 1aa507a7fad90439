import json
import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from exchange.exporting.formats import ALL, FORMATS
from exchange.exporting.schema import ExportError
from exchange.exporting.tables import catalogue
from exchange.models import Project
from registry.details import CONDITIONS
from registry.instruments import INSTRUMENTS

DOCUMENTS = ("codebook", "manifest", "fhir")


class Command(BaseCommand):
    help = "Write a table, all tables, the codebook, the manifest or a FHIR bundle."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        names = [*catalogue(identified=True), ALL, *DOCUMENTS]
        parser.add_argument("table", metavar="TABLE", help=f"one of {', '.join(names)}")
        who = parser.add_mutually_exclusive_group(required=True)
        who.add_argument("--identified", action="store_true", help="every patient, with true identifiers and dates")
        who.add_argument("--project", metavar="NAME", help="what this project may read: consenting and de-identified")
        parser.add_argument("--format", choices=[*FORMATS, "json"], help="by default the output's ending, or else csv")
        parser.add_argument("--output", metavar="FILE", type=Path, help="by default standard output")
        parser.add_argument("--snapshot", metavar="NAME", default="")
        parser.add_argument("--scores", choices=["active", "as_shown"], default="", help="versions for adjusted scores")
        parser.add_argument("--site", metavar="CODE", action="append", default=[])
        parser.add_argument("--condition", choices=CONDITIONS, action="append", default=[])
        parser.add_argument("--instrument", choices=INSTRUMENTS, action="append", default=[])

    def handle(
        self, *, table: str, project: str | None, format: str | None, output: Path | None, **options: Any
    ) -> None:
        from exchange.exporting.opening import open_source

        ending = output.suffix[1:].lower() if output else ""
        format = format or (ending if ending in (*FORMATS, "json") else "json" if table in DOCUMENTS else "csv")
        if format not in ("csv", "json") and not output and sys.stdout.isatty():
            raise CommandError("This is not text: name a file with --output.")
        asked = {name: options[name] for name in ("snapshot", "scores", "site", "condition", "instrument")}
        try:
            with closing(_blocks(open_source(_project(project), **asked), table, format)) as blocks:
                if output:
                    _save(blocks, output)
                else:
                    sys.stdout.buffer.writelines(blocks)
                    sys.stdout.flush()
        except ExportError as error:
            raise CommandError(error) from error
        except BrokenPipeError:
            # The reader, such as `head`, has had enough. Python would complain again when it flushes on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        except OSError as error:
            raise CommandError(f"Cannot write {output or 'the export'}: {error.strerror}.") from error


def _project(name: str | None) -> Project | None:
    if name is None:
        return None
    if found := Project.objects.filter(name=name).first():
        return found
    known = ", ".join(Project.objects.values_list("name", flat=True)) or "none"
    raise CommandError(f"There is no project named {name}. The projects are: {known}.")


def _blocks(source: Any, table: str, format: str) -> Any:
    from exchange.exporting.downloads import Download
    from exchange.exporting.manifest import codebook, manifest, tally

    if table not in DOCUMENTS:
        if format == "json":
            raise ExportError(f"A table is written as one of {', '.join(FORMATS)}. The API gives JSON.")
        yield from Download(source, table, format, by=None).blocks()
    elif format != "json":
        raise ExportError(f"The {table} is written as JSON only.")
    elif table == "fhir":
        from exchange.fhir.bundles import whole_bundle

        yield from whole_bundle(source)
    else:
        tallies = (tally(source, each) for each in source.every_table())
        document = codebook(source) if table == "codebook" else manifest(source, tallies)
        yield f"{json.dumps(document, indent=2, ensure_ascii=False)}\n".encode()


def _save(blocks: Iterable[bytes], path: Path) -> None:
    """The file appears whole or not at all, and only its owner can read it."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            return device.writelines(blocks)
    with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as partial:
        try:
            partial.writelines(blocks)
            partial.close()
            Path(partial.name).replace(path)
        finally:
            Path(partial.name).unlink(missing_ok=True)
    return None
