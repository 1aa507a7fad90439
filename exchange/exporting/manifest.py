"""What an export holds, what it leaves out, and how to tell that a copy is whole."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from django.conf import settings

from exchange.exporting.formats import delimited
from exchange.exporting.rows import Rows
from exchange.exporting.schema import Table
from exchange.exporting.sources import Source
from registry.models import Patient, Registry

Document = dict[str, Any]


class Tally:
    """Counts a table's rows as they pass, and takes the checksum of their CSV."""

    def __init__(self, table: Table) -> None:
        self.table, self.rows = table, 0
        self._checksum = hashlib.sha256(delimited.header(table))

    def add(self, rows: Rows) -> None:
        self.rows += len(rows)
        self._checksum.update(delimited.lines(self.table, rows))

    def watching(self, parts: Iterable[Rows]) -> Iterator[Rows]:
        for rows in parts:
            self.add(rows)
            yield rows

    def to_json(self) -> Document:
        return {"name": self.table.name, "rows": self.rows, "csv_sha256": self._checksum.hexdigest()}


def codebook(source: Source) -> Document:
    return {"tables": [table.to_json() for table in source.tables.values()]}


def tally(source: Source, table: Table) -> Tally:
    counted = Tally(table)
    for rows in source.read(table):
        counted.add(rows)
    return counted


def manifest(source: Source, tallies: Iterable[Tally]) -> Document:
    """It gives no date and no change number: with two of them, a reader could date the rows in between."""
    counts, filters = source.selection.head_count(), source.filters
    original = source.snapshot.contents["manifest"] if source.snapshot else {}
    at_sites = Patient.objects.enrolled(source.pin.as_of).filter(site__in=source.selection.sites)
    without_consent = original["excluded"]["no_consent"] if original else max(at_sites.count() - counts["members"], 0)
    as_made = {entry["name"]: entry for entry in original.get("tables", [])}
    notes = []
    if withdrawn := counts["withdrawn"]:
        notes.append(f"Patients left out because they have since withdrawn or been erased: {withdrawn}.")
    if simulated := Registry.get().is_demo:
        notes.append("These data are simulated.")
    return {
        "project": source.project.name if source.project else None,
        "snapshot": source.snapshot.name if source.snapshot else None,
        "identified": source.identified,
        "simulated": simulated,
        "moodbase": original.get("moodbase") or settings.VERSION,
        "scores": "active" if source.pin.activations is None else "as_shown",
        "models": original.get("models") or source.models.in_use(),
        "filters": {
            "site": [site.code for site in filters.sites],
            "condition": filters.conditions,
            "instrument": filters.instruments,
            "changed_since": filters.since is not None,
        },
        "patients": sum(map(len, source.selection.groups())),
        "excluded": {"no_consent": without_consent, "withdrawn_since": withdrawn},
        "tables": [each.to_json() | {"as_made": as_made.get(each.table.name)} for each in tallies],
        "notes": notes,
    }
