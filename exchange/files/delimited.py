"""CSV and TSV, whatever the encoding, separator and line ending."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from charset_normalizer import from_bytes

from exchange.files.errors import UnreadableFileError
from exchange.files.grid import HEADER_SEARCH_ROWS, table_from_rows
from exchange.files.table import Column, Table, distinct
from registry.spreadsheets import unescaped

# In order of preference: a comma may be a decimal comma, and the others cannot.
SEPARATORS = "\t;|,"
MAX_LINE_CHARACTERS = 2_000_000
BLOCK_BYTES = 4_000_000


def read_delimited(path: Path) -> list[Table]:
    match = from_bytes(_telling_part(path), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise UnreadableFileError("The file is not text, an Excel workbook, or an SPSS, Stata or SAS transport file.")
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    with path.open(encoding=encoding, newline="") as text:
        lines = _lines(text)
        opening = list(islice(lines, HEADER_SEARCH_ROWS))
        separator = max(SEPARATORS, key=lambda candidate: _agreeing_rows(opening, candidate))
        table = table_from_rows(_rows(chain(opening, lines), separator))
    return [replace(table, columns=list(map(_unescaped, table.columns)))]


def _unescaped(column: Column) -> Column:
    if not any(text.startswith("'") for text in column.values):
        return column
    values, merged = distinct(list(map(unescaped, column.values)))
    return replace(column, values=values, codes=merged[column.codes])


def _telling_part(path: Path) -> bytes:
    """The first block that is more than ASCII, so that a large file is never in memory whole."""
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            if b"\0" in block:
                return block
            if not block.isascii():
                return block + file.readline(MAX_LINE_CHARACTERS)
    return b""


def _lines(text: io.TextIOBase) -> Iterator[str]:
    try:
        while line := text.readline(MAX_LINE_CHARACTERS):
            if len(line) == MAX_LINE_CHARACTERS:
                raise UnreadableFileError(f"A line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")
            yield line
    except UnicodeError as error:
        raise UnreadableFileError("The file mixes text encodings. Save it again as UTF-8.") from error


def _agreeing_rows(lines: list[str], separator: str) -> int:
    """How many rows this separator cuts into the same number of cells."""
    try:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
    except csv.Error:
        return 0
    # Weighting by width stops a title from deciding a file of two or three lines.
    return max((rows * 100 + min(width, 2 + (rows < 3) * 97) for width, rows in widths.items()), default=0)


def _rows(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    # Strict, because an unclosed quote would otherwise swallow the rest of the file into one cell.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        raise UnreadableFileError(
            f"The file cannot be read at line {reader.line_num} ({error}). Look for a stray quote at or above it."
        ) from error
