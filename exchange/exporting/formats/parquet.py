"""Parquet, with the labels in its metadata. Its index comes last, so a broken file cannot be opened."""

from collections.abc import Iterable, Iterator

import pyarrow.parquet as pq

from exchange.exporting.formats.spool import Spool
from exchange.exporting.rows import Rows, labelled_schema
from exchange.exporting.schema import Table


def write_parquet(table: Table, parts: Iterable[Rows]) -> Iterator[bytes]:
    spool = Spool()
    with pq.ParquetWriter(spool, labelled_schema(table), compression="snappy") as writer:
        for rows in parts:
            writer.write_table(rows)
            yield spool.take()
    yield spool.take()
