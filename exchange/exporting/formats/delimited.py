"""CSV. A snapshot must give the same bytes in every release, so nothing here may change what is written."""

from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from exchange.exporting.overlapping import overlapped
from exchange.exporting.rows import Rows
from exchange.exporting.schema import Table
from registry.spreadsheets import ESCAPED, FORMULA

# The quote is never closed, so CSV readers refuse the file even if a proxy hid that the connection broke.
BROKEN = b'"EXPORT INCOMPLETE'

_ROWS_ONLY = pyarrow.csv.WriteOptions(include_header=False, batch_size=4096)


def write_csv(table: Table, parts: Iterable[Rows]) -> Iterator[bytes]:
    yield header(table)
    try:
        yield from overlapped(partial(lines, table), parts)
    except Exception:
        yield BROKEN
        raise


def header(table: Table) -> bytes:
    return f"{','.join(table.names)}\n".encode()


def lines(table: Table, rows: Rows) -> bytes:
    for position, column in enumerate(table.columns):
        if column.type == "text":
            rows = rows.set_column(position, column.name, pc.replace_substring_regex(rows[position], FORMULA, ESCAPED))
    written = pa.BufferOutputStream()
    # Given an empty first chunk, pyarrow 27 writes out a buffer that it never filled.
    pyarrow.csv.write_csv(rows.combine_chunks(), written, _ROWS_ONLY)
    return bytes(written.getvalue())
