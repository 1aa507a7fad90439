"""Whole files: one table, or all of them with their codebook and manifest. Each is logged."""

import json
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from django.utils.module_loading import import_string

from exchange.exporting.formats import ALL, FORMATS
from exchange.exporting.formats.spool import Spool
from exchange.exporting.manifest import Tally, codebook, manifest
from exchange.exporting.rows import Rows, flattened, to_rows
from exchange.exporting.schema import Column, Table
from exchange.exporting.sources import Source
from registry import audit
from registry.models import Action, User

MANIFEST = Table("manifest", "What this holds.", (Column("entry", "Entry", "text"), Column("value", "Value", "text")))


def log_export(source: Source, *, by: User | None, **what: Any) -> None:
    filters = source.filters
    audit.record(
        Action.EXPORTED,
        by=by,
        project=source.project.name if source.project else None,
        snapshot=source.snapshot.name if source.snapshot else None,
        identified=source.identified,
        as_of=source.pin.as_of,
        filters=[*(site.code for site in filters.sites), *filters.conditions, *filters.instruments],
        **what,
    )


@contextmanager
def logged(source: Source, *, by: User | None, **what: Any) -> Iterator[dict[str, int]]:
    """Log before the first byte, in case the process is killed, and again with the count of rows."""
    outcome, counts = "broken", {"rows": 0}
    log_export(source, by=by, outcome="started", **what)
    try:
        yield counts
        outcome = "complete"
    finally:
        log_export(source, by=by, outcome=outcome, **what, **counts)


@dataclass
class Download:
    source: Source
    table: str
    format: str
    by: User | None

    def __post_init__(self) -> None:
        # Refused now, while an error can still be sent in place of the file.
        self._tables = self.source.every_table() if self.table == ALL else [self.source.table(self.table)]
        self._is_archive = self.table == ALL and self.format != "xlsx"

    @property
    def media_type(self) -> str:
        return "application/zip" if self._is_archive else FORMATS[self.format].media_type

    @property
    def file_name(self) -> str:
        stem = "-".join(str(part) for part in (self.source.project, self.source.snapshot, self.table) if part)
        return f"{stem}.{'zip' if self._is_archive else self.format}"

    def blocks(self) -> Generator[bytes, None, None]:
        with logged(self.source, by=self.by, table=self.table, format=self.format) as self._counts:
            if self.table != ALL:
                yield from self._file(self._tables[0], self._read(self._tables[0]))
            else:
                yield from self._archive() if self._is_archive else self._workbook()

    def _read(self, table: Table) -> Iterator[Rows]:
        for rows in self.source.read(table):
            self._counts["rows"] += len(rows)
            yield rows

    def _file(self, table: Table, parts: Iterable[Rows]) -> Iterator[bytes]:
        yield from filter(None, import_string(FORMATS[self.format].writer)(table, parts))

    def _archive(self) -> Iterator[bytes]:
        spool, tallies = Spool(), [Tally(table) for table in self._tables]
        with ZipFile(spool, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for each in tallies:
                with archive.open(f"{each.table.name}.{self.format}", "w", force_zip64=True) as member:
                    for block in self._file(each.table, each.watching(self._read(each.table))):
                        member.write(block)
                        yield spool.take()
            documents = {"codebook": codebook(self.source), "manifest": manifest(self.source, tallies)}
            for name, document in documents.items():
                archive.writestr(f"{name}.json", json.dumps(document, indent=2, ensure_ascii=False))
        yield spool.take()

    def _workbook(self) -> Iterator[bytes]:
        from exchange.exporting.formats.workbook import CODEBOOK, codebook_rows, write_workbook

        def sheets() -> Iterator[tuple[Table, Iterable[Rows]]]:
            tallies = [Tally(table) for table in self._tables]
            yield from ((each.table, each.watching(self._read(each.table))) for each in tallies)
            yield CODEBOOK, [codebook_rows(self._tables)]
            entries = dict(flattened(manifest(self.source, tallies)))
            yield (
                MANIFEST,
                [to_rows(MANIFEST, {"entry": list(entries), "value": [str(each) for each in entries.values()]})],
            )

        return write_workbook(sheets())
