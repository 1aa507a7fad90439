"""A snapshot as a source, and the form in which its rows are stored."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from exchange.exporting.frames import Group
from exchange.exporting.people import People
from exchange.exporting.pins import Pin
from exchange.exporting.rows import Rows, no_rows, texts
from exchange.exporting.schema import Table
from exchange.exporting.selection import Filters
from exchange.exporting.sources import Part, Source
from exchange.models import Snapshot


class SnapshotSource(Source):
    """The same choice of patients, but rows and columns exactly as they were stored."""

    snapshot: Snapshot

    def __init__(self, snapshot: Snapshot, filters: Filters | None = None) -> None:
        super().__init__(snapshot.project, Pin(**snapshot.contents["pin"]), filters)
        self.snapshot = snapshot

    def _part(self, table: Table, chosen: People, group: Group) -> Part:
        stored = self.snapshot.parts.filter(table=table.name, last__gte=chosen.key[0], first__lte=chosen.key[-1])
        names, kept = texts(chosen.name.tolist()), [no_rows(table)]
        # Unpacked one at a time, since a filtered group may be spread over the whole table.
        for content in stored.order_by("last").values_list("content", flat=True):
            rows = unpacked(table, [content])
            kept.append(rows.filter(pc.is_in(rows["patient"], names)))
        rows = pa.concat_tables(kept)
        return Part(rows, chosen.key[pc.index_in(rows["patient"], names).to_numpy()])

    def whole(self, table: Table) -> Rows:
        return unpacked(table, self.snapshot.parts.filter(table=table.name).values_list("content", flat=True))

    def _catalogue(self) -> dict[str, Table]:
        return {stored["name"]: Table.from_json(stored) for stored in self.snapshot.contents["codebook"]}


def packed(rows: Rows) -> bytes:
    stored = pa.BufferOutputStream()
    pq.write_table(rows, stored, compression="zstd", write_statistics=False)
    return bytes(stored.getvalue())


def unpacked(table: Table, contents: Iterable[bytes | memoryview]) -> Rows:
    parts = [pq.ParquetFile(pa.BufferReader(bytes(content))).read(use_threads=False) for content in contents]
    return pa.concat_tables([no_rows(table), *parts])
