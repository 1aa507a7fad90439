"""Pages of rows. A cursor carries the pin, so every page of one reading sees the registry at the same moment."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from exchange.exporting.rows import Rows, no_rows
from exchange.exporting.schema import Table
from exchange.exporting.sources import Source

# The key of the last row sent, and how many rows with that key have been sent.
Position = tuple[int, int]


@dataclass(frozen=True)
class Page:
    rows: Rows
    next: Position | None


def read_page(source: Source, table: Table, limit: int, after: Position = (0, 0)) -> Page:
    start, sent = after
    parts, keys, skipped = [no_rows(table)], np.empty(0, dtype=np.int64), 0
    for part in source.parts(table, start, size=limit // (1 if table.name == "patients" else 5) + 10):
        parts.append(part.rows)
        keys = np.append(keys, part.keys)
        # None is skipped if that patient has withdrawn since the last page.
        skipped = min(sent, int((keys == start).sum()))
        if len(keys) > skipped + limit:
            break
    stop = skipped + limit
    rows = pa.concat_tables(parts)[skipped:stop]
    if len(keys) <= stop:
        return Page(rows, None)
    return Page(rows, (int(keys[stop - 1]), int((keys[:stop] == keys[stop - 1]).sum())))
