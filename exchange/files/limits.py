"""The largest files that are read. Anything past these is refused before it fills memory."""

from collections.abc import Iterable

from exchange.files.errors import UnreadableFileError
from exchange.files.table import Table

MEGABYTE = 1_000_000
MAX_FILE_BYTES = 600 * MEGABYTE
MAX_UNPACKED_BYTES = 1000 * MEGABYTE
MAX_JSON_BYTES = 100 * MEGABYTE
MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000
MAX_TABLES = 200
MAX_CELLS = 200_000_000
MAX_SHEET_CELLS = 20_000_000


def check_size(size: int, limit: int, what: str = "The file") -> None:
    if size > limit:
        raise UnreadableFileError(
            f"{what} is {size / MEGABYTE:,.0f} MB, over the limit of {limit // MEGABYTE:,} MB. Split it into parts."
        )


def check_shape(rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    _check(columns, MAX_COLUMNS, "columns")
    _check(rows, MAX_ROWS, "rows")
    _check(rows * columns, max_cells, "cells")


def gathered(tables: Iterable[Table]) -> list[Table]:
    """The limits hold for a file's tables together, so each is counted before the next is read."""
    kept: list[Table] = []
    for table in tables:
        kept.append(table)
        _check(len(kept), MAX_TABLES, "sheets")
        _check(sum(map(len, kept)), MAX_ROWS, "rows")
        _check(sum(len(each) * len(each.columns) for each in kept), MAX_CELLS, "cells")
    return kept


def _check(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise UnreadableFileError(f"The file has more than the limit of {limit:,} {unit}. Split it into parts.")
