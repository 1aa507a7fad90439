"""A file as columns of text. Each distinct value is held once, so that it is also parsed once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.integer]


@dataclass(frozen=True, slots=True)
class Column:
    """Row `i` holds `values[codes[i]]`: trimmed text, or "" if empty. `group` is a heading above the name."""

    name: str
    values: list[str]
    codes: Indices
    label: str = ""
    group: str = ""
    value_labels: dict[str, str] = field(default_factory=dict)
    declared_missing: frozenset[str] = frozenset()

    @classmethod
    def of(cls, name: str, cells: Iterable[str]) -> "Column":
        encoder = Encoder()
        encoder.add(cells)
        return encoder.column(name)

    def __getitem__(self, row: int) -> str:
        return self.values[self.codes[row]]

    def filled(self) -> NDArray[np.bool_]:
        return np.array([value != "" for value in self.values], dtype=bool)[self.codes]

    def take(self, rows: Indices) -> "Column":
        """Keep these rows, and only the values that they use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        values = [value for value, is_used in zip(self.values, used.tolist(), strict=True) if is_used]
        return replace(self, values=values, codes=(np.cumsum(used) - 1).astype(codes.dtype)[codes])


@dataclass(frozen=True, slots=True)
class Table:
    """`lines` gives each row the number that its author sees; `row_word` says what that number counts."""

    columns: list[Column]
    lines: Indices
    name: str = ""
    row_word: str = "line"
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Indices) -> "Table":
        return replace(self, columns=[column.take(rows) for column in self.columns], lines=self.lines[rows])


class Encoder:
    """Builds a column from its cells, a run at a time."""

    def __init__(self) -> None:
        self._code_of: dict[Any, int] = defaultdict(count().__next__)
        self._runs: list[Indices] = [np.empty(0, np.uint8)]

    def add(self, cells: Iterable[Any]) -> None:
        codes = np.fromiter(map(self._code_of.__getitem__, cells), np.uint32)
        self._runs.append(codes.astype(np.min_scalar_type(len(self._code_of))))

    def column(self, name: str) -> Column:
        values, merged = distinct([tidied(cell_text(cell)) for cell in self._code_of])
        codes, self._runs = np.concatenate(self._runs), []
        return Column(name, values, merged.astype(np.min_scalar_type(len(values)))[codes])


def distinct(texts: Sequence[str]) -> tuple[list[str], Indices]:
    """The distinct texts in order of appearance, and the place of each text among them."""
    code_of: dict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, texts), np.min_scalar_type(len(texts)), len(texts))
    return list(code_of), codes


def tidied(text: str) -> str:
    """Without outer space, and with accents composed, so that text which looks the same is the same."""
    return text.strip() if text.isascii() else normalize("NFC", text).strip().strip("\ufeff\u200b").strip()


def cell_text(cell: Any) -> str:
    """A stored value as a person would type it: 7, not 7.0."""
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell:.15g}"
    if isinstance(cell, str):
        return cell
    # A spreadsheet's error, such as #REF!, has its text in `value`.
    return "" if cell is None else str(getattr(cell, "value", cell))
