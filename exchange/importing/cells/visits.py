"""For the rows of one sheet: whose they are, their dates and whether each visit was scheduled."""

from datetime import date

import numpy as np

from exchange.files.table import Indices
from exchange.importing import dates
from exchange.importing.cells.days import EARLIEST, NO_DAY, DateColumn, Days, read_dates
from exchange.importing.cells.patients import RowPatients
from exchange.importing.columns.plan import Assignment
from exchange.importing.findings import Findings, quoted
from exchange.importing.layout import Block, Sheet
from exchange.importing.mapping import Mapping, Path
from exchange.importing.vocabulary import is_blank, says
from exchange.importing.words import squashed
from registry.instruments import Instrument
from registry.instruments.instrument import Floats

MAX_NAMED_VISITS = 60


class Visits:
    def __init__(self, sheet: Sheet, patients: RowPatients, mapping: Mapping, findings: Findings, today: date) -> None:
        self.sheet = sheet
        self.patients = patients
        self.today = today
        self._mapping = mapping
        self._findings = findings
        self._columns: dict[str, DateColumn] = {}
        self._reported: dict[str, np.ndarray] = {}

    def dates_in(self, assignment: Assignment, rows: Indices, if_blank: str = "") -> Days:
        column, positions = self._read(assignment), rows - self.sheet.start
        fresh = self._unreported(assignment.key, positions[np.isnat(column.days[positions])])
        self._reported[assignment.key][column.report(fresh, self.sheet.start, self._findings, if_blank)] = True
        return column.days[positions]

    def days(self, block: Block, rows: Indices, instrument: Instrument | None = None) -> Days:
        """The day of each row's visit. A row that has none is a fault, or waits on a question."""
        if not len(rows):
            return np.empty(0, "datetime64[D]")
        own = self.sheet.find(f"{instrument.key}_date", block.visit) if instrument else None
        shared = self._date_column(block)
        # The moment at which a form was saved says less than the date of the visit.
        if own and not (shared and "timestamp" in squashed(own.key) and not own.is_mapped):
            days = self.dates_in(own, rows, "" if shared else "The date is missing.")
            lacking = ~own.column.filled()[rows - self.sheet.start]
            if shared and lacking.any():
                days[lacking] = self.dates_in(shared, rows[lacking], "The date is missing.")
            return days
        if shared:
            return self.dates_in(shared, rows, "The date is missing.")
        named = self.sheet.find("visit")
        if self._visit_count() > 1:
            return np.full(len(rows), self._day_of_visit(block.visit or "first"))
        if named and 1 < len(named.column.values) <= MAX_NAMED_VISITS and not self._is_one_day_enough():
            return self._days_of_named_visits(named, rows)
        return np.full(len(rows), self._day_of_file())

    def known_days(self, block: Block, rows: Indices) -> Days:
        """The day of each row's visit, for what can do without one."""
        shared = self._date_column(block) if self.sheet.has_answers else None
        return self._read(shared).days[rows - self.sheet.start] if shared else np.full(len(rows), NO_DAY)

    def _read(self, assignment: Assignment) -> DateColumn:
        if assignment.key not in self._columns:
            self._columns[assignment.key] = read_dates(assignment, self._mapping, self._findings, self.today)
        return self._columns[assignment.key]

    def scheduled(self, block: Block, rows: Indices) -> Floats:
        """1, 0, or NaN where the file does not say."""
        found = self.sheet.find("scheduled", block.visit) or self.sheet.find("scheduled")
        if found is None:
            return np.full(len(rows), np.nan)
        column, declared = found.column, self._mapping.under("values", found.key)
        meanings = [_is_scheduled(declared.get(text, column.value_labels.get(text, text))) for text in column.values]
        positions = rows - self.sheet.start
        values = np.array(meanings, float)[column.codes[positions]]
        faulty = self._unreported(found.key, positions[values < 0])
        self._reported[found.key][faulty] = True
        self._findings.faults.add(
            faulty + self.sheet.start, found.key, lambda at: f"{quoted(column[faulty[at]])} is neither yes nor no."
        )
        return values

    def _unreported(self, key: str, positions: Indices) -> Indices:
        """Several instruments share a row's date, whose fault is stated once."""
        return positions[~self._reported.setdefault(key, np.zeros(self.sheet.size, bool))[positions]]

    def _visit_count(self) -> int:
        return len({each.visit for each in self.sheet.plan if each.instrument})

    def _date_column(self, block: Block) -> Assignment | None:
        return self.sheet.find("date", block.visit) or (self.sheet.find("date") if self._visit_count() < 2 else None)

    def _is_one_day_enough(self) -> bool:
        if not self._mapping.get("date") or self._mapping.under("visit_dates"):
            return False
        named = self.sheet.find("visit")
        assert named is not None
        pairs = np.unique(self.patients.numbers.astype(np.int64) * MAX_NAMED_VISITS + named.column.codes)
        return len(pairs) == len(np.unique(self.patients.numbers))

    def _days_of_named_visits(self, named: Assignment, rows: Indices) -> Days:
        column = named.column.take(rows - self.sheet.start)
        days = [self._day_of_visit(text) if text else NO_DAY for text in column.values]
        self._findings.faults.add(rows[~column.filled()], named.key, "The visit is missing.")
        return np.array(days, "datetime64[D]")[column.codes]

    def _day_of_visit(self, name: str) -> np.datetime64:
        return self._declared_day(
            ("visit_dates", name), f"The file has no dates. What is the date of visit {quoted(name)}?"
        )

    def _day_of_file(self) -> np.datetime64:
        unused = [each for each in self.sheet.plan if not each.target and _holds_dates(each)]
        hint = f" If column {unused[0].key} holds it, map that column to date." if unused else ""
        return self._declared_day(
            ("date",), f"The file has no column for the date. What is the date of its visits?{hint}"
        )

    def _declared_day(self, path: Path, question: str) -> np.datetime64:
        text = self._mapping.get(*path)
        if text is None:
            self._findings.ask(path, question)
        elif not EARLIEST <= date.fromisoformat(text) <= self.today:
            self._findings.ask(path, f"{text} is in the future or before 1900. {question}")
        else:
            return np.datetime64(date.fromisoformat(text), "D")
        return NO_DAY


def _is_scheduled(text: str) -> float:
    if says(text, "yes") or squashed(text) == "scheduled":
        return 1
    if says(text, "no") or squashed(text) == "unscheduled":
        return 0
    return np.nan if is_blank(text) else -1


def _holds_dates(assignment: Assignment) -> bool:
    texts = [text for text in assignment.column.values[:5] if text]
    return bool(texts) and all(not text.isdigit() and dates.readings(dates.without_time(text), 2050) for text in texts)
