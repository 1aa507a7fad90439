"""Making a snapshot on a worker, and checking later that it still gives what it gave."""

import json
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from exchange.exporting.manifest import Tally, codebook, manifest
from exchange.exporting.opening import live_source
from exchange.exporting.people import People
from exchange.exporting.rows import Rows
from exchange.exporting.schema import Table
from exchange.exporting.sources import Part
from exchange.exporting.stored import packed, unpacked
from exchange.models import Snapshot
from jobs.work import Work

# A page of the API unpacks a whole piece.
CELLS_PER_PIECE = 700_000


def make_snapshot(work: Work, snapshot_id: int) -> None:
    """Nobody can read it until the last step, so an attempt that was cut short simply starts again."""
    snapshot = Snapshot.objects.select_related("project").filter(pk=snapshot_id, made_at=None).first()
    if snapshot is None:
        return
    snapshot.parts.all().delete()
    source = live_source(snapshot.project)
    tallies = [Tally(table) for table in source.every_table()]
    expected, done = snapshot.project.participants.count(), 0

    def store(tally: Tally, rows: Rows, first: int = 0, last: int = 0) -> None:
        if len(rows):
            tally.add(rows)
            content = packed(rows)
            with transaction.atomic():
                # Reporting fails, and takes the part with it, if another worker has taken the job over.
                work.report(0.9 * done / max(expected, 1), _("Storing %(table)s") % {"table": tally.table.name})
                snapshot.parts.create(table=tally.table.name, first=first, last=last, content=content)

    for people in source.selection.groups():
        group = source.group(people)
        for tally in tallies:
            if tally.table.has_patients:
                for piece in _pieces(source.part(tally.table, people, group), people):
                    store(tally, *piece)
        done += len(people)
    for tally in tallies:
        if not tally.table.has_patients:
            store(tally, source.whole(tally.table))
    contents = {
        "pin": replace(source.pin, snapshot=snapshot.pk).to_json(),
        "codebook": codebook(source)["tables"],
        "manifest": manifest(source, tallies) | {"tables": [tally.to_json() for tally in tallies]},
    }
    with transaction.atomic():
        work.report(1)
        Snapshot.objects.filter(pk=snapshot.pk).update(contents_json=json.dumps(contents), made_at=timezone.now())


def _pieces(part: Part, people: People) -> Iterator[tuple[Rows, int, int]]:
    """Rows with their first and last key, cut between patients."""
    count = 1 + len(part.rows) * part.rows.num_columns // CELLS_PER_PIECE
    for keys in np.array_split(people.key, min(count, len(people))):
        start, stop = part.keys.searchsorted([keys[0], keys[-1] + 1]).tolist()
        yield part.rows[start:stop], int(keys[0]), int(keys[-1])


def altered_snapshots() -> list[str]:
    problems = []
    for snapshot in Snapshot.objects.ready().select_related("project").iterator():
        for stored, expected in zip(
            snapshot.contents["codebook"], snapshot.contents["manifest"]["tables"], strict=True
        ):
            tally = Tally(Table.from_json(stored))
            parts = snapshot.parts.filter(table=stored["name"]).order_by("last").values_list("content", flat=True)
            try:
                for content in parts.iterator(chunk_size=10):
                    tally.add(unpacked(tally.table, [content]))
                is_intact = tally.to_json() == expected
            except (OSError, ValueError):
                is_intact = False
            if not is_intact:
                where = f"snapshot {snapshot.name} of project {snapshot.project.name}"
                problems.append(f"The table {stored['name']} in {where} no longer matches its checksum.")
    return problems
