"""The data file of an analysis, as named columns of text or numbers."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from exchange.files.errors import UnreadableFileError
from exchange.files.numbers import is_no_value, parse_number
from exchange.files.reading import read_tables
from exchange.files.table import Column, Table


def read_data(path: str | Path) -> "Data":
    """Read a file of any supported format; of a workbook, the sheet with the most cells."""
    table = max(read_tables(Path(path)), key=lambda table: len(table) * len(table.columns))
    if not len(table):
        raise UnreadableFileError("The file has a header but no rows of data.")
    return Data(table)


class Data:
    """Columns are found by their exact name or, failing that, in any letter case and with spaces for underscores."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.names = [column.name for column in table.columns if column.name]
        self.lines = table.lines

    def __len__(self) -> int:
        return len(self._table)

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def require(self, names: Iterable[str]) -> None:
        absent = [name for name in dict.fromkeys(names) if name not in self]
        if absent:
            near = dict.fromkeys(match for name in absent for match in get_close_matches(name, self.names, n=2))
            hint = f"Similar columns: {', '.join(near)}" if near else f"It has: {', '.join(self.names[:30])}"
            subject = "Column" if len(absent) == 1 else "Columns"
            raise UnreadableFileError(f"{subject} {', '.join(absent)} not found in the file. {hint}.")

    def text(self, name: str) -> NDArray[np.str_]:
        """Cells as written, with "" for a missing value."""
        column = self._column(name)
        texts = ["" if _is_missing(value, column) else value for value in column.values]
        return np.array(texts, dtype=str)[column.codes]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """Cells as numbers, with NaN for a missing value."""
        column = self._column(name)
        numbers = _parse(column)
        if None in numbers:
            row = int(np.array([number is None for number in numbers])[column.codes].argmax())
            raise UnreadableFileError(
                f"Column {column.name}, {self._table.row_word} {self.lines[row]}: “{column[row]}” is not a number."
            )
        return np.array(numbers, dtype=float)[column.codes]

    def columns(self, names: Sequence[str]) -> dict[str, NDArray[np.float64]]:
        self.require(names)
        return {name: self.numbers(name) for name in names}

    def matrix(self, names: Sequence[str]) -> NDArray[np.float64]:
        self.require(names)
        return np.column_stack([self.numbers(name) for name in names]) if names else np.empty((len(self), 0))

    def is_numeric(self, name: str) -> bool:
        return None not in _parse(self._column(name))

    def _matches(self, name: str) -> list[Column]:
        columns = self._table.columns
        exact = [column for column in columns if column.name == name]
        return exact or [column for column in columns if _plain(column.name) == _plain(name)]

    def _column(self, name: str) -> Column:
        self.require([name])
        first, *others = self._matches(name)
        if others:
            raise UnreadableFileError(f"The file has {len(others) + 1} columns named {name}. Rename all but one.")
        return first


def _plain(name: str) -> str:
    return name.strip().casefold().replace(" ", "_")


def _is_missing(value: str, column: Column) -> bool:
    return is_no_value(value) or value in column.declared_missing


def _parse(column: Column) -> list[float | None]:
    return [np.nan if _is_missing(value, column) else parse_number(value) for value in column.values]
