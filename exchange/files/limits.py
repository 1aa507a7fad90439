"""The largest files that are read. Anything past these is refused before it fills memory."""

from exchange.files.errors import UnreadableFileError

MEGABYTE = 1_000_000
MAX_FILE_BYTES = 500 * MEGABYTE
MAX_UNPACKED_BYTES = 1000 * MEGABYTE
MAX_JSON_BYTES = 100 * MEGABYTE
MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 100_000_000
MAX_SHEET_CELLS = 20_000_000


def check_size(size: int, limit: int, what: str = "The file") -> None:
    if size > limit:
        raise UnreadableFileError(
            f"{what} is {size / MEGABYTE:,.0f} MB, over the limit of {limit // MEGABYTE:,} MB. Split it into parts."
        )


def check_shape(rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    for count, limit, unit in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, max_cells, "cells"),
    ):
        if count > limit:
            raise UnreadableFileError(f"The file has more than the limit of {limit:,} {unit}. Split it into parts.")
