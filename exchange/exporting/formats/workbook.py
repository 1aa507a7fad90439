"""Excel workbooks: a sheet for each table, then the codebook. Every cell is typed, so text is never a formula."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from exchange.exporting.formats.spool import blocks_of, scratch_file
from exchange.exporting.rows import Rows, to_rows
from exchange.exporting.schema import Column, Table

SHEET_ROWS = 1_048_575
_EXCEL_DAY_OF_1970 = 25_569
_EXCEL_LEAP_DAY = 60

_TEXTS = ("table", "column", "label", "type", "values", "unit", "note")
CODEBOOK = Table("codebook", "What each column holds.", tuple(Column(name, name, "text") for name in _TEXTS))


def write_xlsx(table: Table, parts: Iterable[Rows]) -> Iterator[bytes]:
    return write_workbook([(table, parts), (CODEBOOK, [codebook_rows([table])])])


def write_workbook(sheets: Iterable[tuple[Table, Iterable[Rows]]]) -> Iterator[bytes]:
    with scratch_file() as path:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}) as book:
            for table, parts in sheets:
                _add_table(book, table, parts)
        yield from blocks_of(path)


def codebook_rows(tables: Iterable[Table]) -> Rows:
    entries = [
        (table.name, column.name, column.label, column.type, _values(column), column.unit, column.note)
        for table in tables
        for column in table.columns
    ]
    return to_rows(CODEBOOK, dict(zip(_TEXTS, zip(*entries, strict=True), strict=True)))


def _values(column: Column) -> str:
    return "; ".join(f"{code} = {label}" for code, label in column.values.items())


def _add_table(book: Any, table: Table, parts: Iterable[Rows]) -> None:
    """Rows that a sheet cannot hold go on to another."""
    date = book.add_format({"num_format": "yyyy-mm-dd"})
    styles = [date if column.type == "date" else None for column in table.columns]
    written = 0
    writers = _add_sheet(book, table, table.name)
    for rows in parts:
        for record in zip(*map(_cells, rows.columns), strict=True):
            full_sheets, line = divmod(written, SHEET_ROWS)
            if full_sheets and not line:
                writers = _add_sheet(book, table, f"{table.name} {full_sheets + 1}")
            for position, value in enumerate(record):
                if value is not None:
                    writers[position](line + 1, position, value, styles[position])
            written += 1


def _add_sheet(book: Any, table: Table, name: str) -> list[Any]:
    sheet = book.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    for position, column in enumerate(table.columns):
        sheet.set_column(position, position, max(len(column.name) + 2, 18 if column.type == "text" else 11))
    sheet.write_row(0, 0, table.names, book.add_format({"bold": True}))
    return [sheet.write_string if each.type in ("text", "category") else sheet.write_number for each in table.columns]


def _cells(values: pa.ChunkedArray) -> list[Any]:
    if values.type != pa.date32():
        return list(values.to_pylist())
    days = pc.add(values.cast(pa.int32()), _EXCEL_DAY_OF_1970)
    # Excel counts a 29 February 1900, which never was.
    return list(pc.if_else(pc.less_equal(days, _EXCEL_LEAP_DAY), pc.subtract(days, 1), days).to_pylist())
