"""What reading a file turns up: faults, questions and notes, and what becomes of each row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from heapq import merge

import numpy as np

from exchange.files.table import Indices, Table
from exchange.importing.mapping import Path


class Outcome(IntEnum):
    """A row that holds several things is counted under the highest."""

    EMPTY = 0
    LEFT_OUT = 1
    REPEATED = 2
    KNOWN = 3
    ADDED = 4
    REVISED = 5
    REFUSED = 6


@dataclass(frozen=True)
class Fault:
    """`line` is None for a fault of the whole file."""

    sheet: str
    line: int | None
    place: str
    column: str
    cause: str

    def __str__(self) -> str:
        where = ", ".join(filter(None, [self.place, self.column and f"column {self.column}"]))
        return f"{where[0].upper()}{where[1:]}: {self.cause}" if where else self.cause


@dataclass(frozen=True)
class Question:
    """`options` gives each answer with the reading that follows from it. With none, the answer is typed."""

    path: Path
    text: str
    options: dict[str, str] = field(default_factory=dict)


class Rows:
    """The rows of all a file's tables, numbered in one run from 0."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = [(table.name if len(tables) > 1 else "", table.row_word, table.lines) for table in tables]
        self.starts = np.cumsum([0, *map(len, tables)])
        self.outcomes = np.zeros(self.starts[-1], np.uint8)
        # In a long layout several rows make one response, and share the outcome of the first.
        self.leaders = np.arange(self.starts[-1], dtype=np.int32)

    def locate(self, row: int) -> tuple[str, int, str]:
        at = int(self.starts.searchsorted(row, side="right")) - 1
        sheet, word, lines = self._tables[at]
        line = int(lines[row - self.starts[at]])
        return sheet, line, f"{word} {line} of {sheet}" if sheet and word != "entry" else f"{word} {line}"

    def place(self, row: int) -> str:
        return self.locate(row)[2]

    def mark(self, rows: Indices | Sequence[int], outcome: Outcome) -> None:
        self.outcomes[rows] = np.maximum(self.outcomes[rows], outcome)

    def counts(self) -> dict[Outcome, int]:
        outcomes = np.maximum(self.outcomes, self.outcomes[self.leaders] % Outcome.REFUSED)
        return dict(zip(Outcome, np.bincount(outcomes, minlength=len(Outcome)).tolist(), strict=True))


class FaultList:
    """Faults in the order of the file. Their sentences are made on demand, since there may be millions."""

    def __init__(self, rows: Rows, outcome: Outcome) -> None:
        self._rows = rows
        self._outcome = outcome
        self._of_file: list[Fault] = []
        self._groups: list[tuple[Indices, str, str | Callable[[int], str]]] = []

    def add(self, rows: Indices | Sequence[int], column: str, cause: str | Callable[[int], str]) -> None:
        """`cause` is a sentence, or makes one from a position in `rows`."""
        if len(rows):
            self._rows.mark(rows, self._outcome)
            self._groups.append((np.asarray(rows), column, cause))

    def add_for_file(self, cause: str) -> None:
        self._of_file.append(Fault("", None, "", "", cause))

    def __len__(self) -> int:
        return len(self._of_file) + sum(len(rows) for rows, _, _ in self._groups)

    def __iter__(self) -> Iterator[Fault]:
        yield from self._of_file
        for row, group, position in merge(*map(self._in_order, range(len(self._groups)))):
            _, column, cause = self._groups[group]
            yield Fault(*self._rows.locate(row), column, cause if isinstance(cause, str) else cause(position))

    def _in_order(self, group: int) -> Iterator[tuple[int, int, int]]:
        rows = self._groups[group][0]
        return ((int(rows[position]), group, int(position)) for position in np.argsort(rows, kind="stable"))


class Findings:
    def __init__(self, tables: Sequence[Table]) -> None:
        self.rows = Rows(tables)
        self.faults = FaultList(self.rows, Outcome.REFUSED)
        self.conflicts = FaultList(self.rows, Outcome.REVISED)
        self.questions: dict[Path, Question] = {}
        self.notes = [note for table in tables for note in table.notes]

    def ask(self, path: Path, text: str, options: dict[str, str] | None = None) -> None:
        self.questions.setdefault(path, Question(path, text, options or {}))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def quoted(text: str) -> str:
    return f"“{text[:60]}…”" if len(text) > 60 else f"“{text}”"


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = [name if len(name) <= 60 else f"{name[:25]}…{name[-35:]}" for name in names[:most]]
    return ", ".join(shown) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
