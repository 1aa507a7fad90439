"""Dated values of many patients, sorted so that "the latest by a date" is one binary search.

Days are floats counted from 1970, so that NaN can stand for a day that never came.
"""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

Table = dict[str, np.ndarray]
DAYS_PER_MONTH = 30.4375

# Longer than the span of Python's dates, so that one patient's days never reach the next patient's.
_DAYS_PER_PATIENT = 2.0**23
DAWN = float((date.min - date(1970, 1, 1)).days)


def to_days(dates: ArrayLike | date) -> np.ndarray:
    return (np.asarray(dates, dtype="datetime64[D]") - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def to_dates(days: np.ndarray) -> np.ndarray:
    known = np.isfinite(days)
    return np.where(known, np.where(known, days, 0).astype("datetime64[D]"), np.datetime64("NaT", "D"))


def pick(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The values at these positions, and NaN where the position is -1."""
    if not len(values):
        return np.full(len(positions), np.nan)
    return np.where(positions >= 0, values[positions], np.nan)


def rows_of(table: Table, rows: np.ndarray) -> Table:
    return {name: column[rows] for name, column in table.items()}


def joined(tables: list[Table]) -> Table:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def first_rows(patient: np.ndarray) -> np.ndarray:
    """Where each patient's rows start, given rows that are in order of patient."""
    return np.flatnonzero(np.append(len(patient) > 0, patient[1:] != patient[:-1]))


def spans(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every position from each `first` up to its `stop`, as (which span, position)."""
    lengths = np.maximum(stop - first, 0)
    span = np.repeat(np.arange(len(first)), lengths)
    return span, np.arange(len(span)) - np.repeat(np.cumsum(lengths) - lengths - first, lengths)


@dataclass(frozen=True)
class Timeline:
    """At most one value for each patient and day, in that order."""

    patient: np.ndarray
    day: np.ndarray
    value: np.ndarray

    @classmethod
    def of(cls, patient: ArrayLike, day: ArrayLike, value: ArrayLike) -> Self:
        """Sort the values, leave out the missing ones, and keep the highest of each patient's day."""
        value = np.asarray(value, dtype=float)
        known = ~np.isnan(value)
        given = cls(np.asarray(patient, dtype=np.int64)[known], np.asarray(day, dtype=float)[known], value[known])
        order = np.argsort(given.keys, kind="stable")
        starts = np.flatnonzero(np.diff(given.keys[order], prepend=-np.inf))
        rows = order[starts]
        return cls(given.patient[rows], given.day[rows], np.maximum.reduceat(given.value[order], starts))

    @cached_property
    def keys(self) -> np.ndarray:
        """Days on one line, on which a patient's first comes ages after the last of the patient before."""
        return self.patient * _DAYS_PER_PATIENT + self.day

    def latest(self, patient: np.ndarray, by: np.ndarray | float, since: np.ndarray | float = DAWN) -> np.ndarray:
        """The position of each patient's last value from `since` to `by`, or -1."""
        first, stop = self.between(patient, since, by)
        return np.where(first < stop, stop - 1, -1)

    def earliest(self, patient: np.ndarray, since: np.ndarray, by: np.ndarray) -> np.ndarray:
        """The position of each patient's first value from `since` to `by`, or -1."""
        first, stop = self.between(patient, since, by)
        return np.where(first < stop, first, -1)

    def value_by(self, patient: np.ndarray, day: np.ndarray | float) -> np.ndarray:
        return pick(self.value, self.latest(patient, day))

    def running_maximum(self) -> "Timeline":
        """Each patient's highest value so far. The values must themselves be days."""
        origin = self.patient * _DAYS_PER_PATIENT
        return Timeline(self.patient, self.day, np.maximum.accumulate(origin + self.value) - origin)

    def between(
        self, patient: np.ndarray, since: np.ndarray | float, by: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each patient's slice of the values from `since` to `by`, both included. It is empty if either is NaN."""
        origin = patient * _DAYS_PER_PATIENT
        first = np.searchsorted(self.keys, origin + since, side="left")
        stop = np.searchsorted(self.keys, origin + by, side="right")
        return first, np.where(np.isnan(by), first, stop)
