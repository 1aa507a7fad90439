"""Checks, reverses and completes a table of item scores."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from scoring.psychometrics.errors import PsychometricsError

# Several tables hold a cell for every two item steps, so these bound the memory that an analysis takes.
MAX_STEPS_PER_ITEM = 100
MAX_STEPS = 2000
MAX_ITEMS = 300

Missing = Literal["listwise", "two-way"]


@dataclass(frozen=True)
class Scores:
    """Complete scores, one row per item and one column per person, shifted to run from 0 to `steps`."""

    items: tuple[str, ...]
    values: np.ndarray
    shift: int
    steps: int

    @property
    def n(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def totals(self) -> np.ndarray:
        return self.values.sum(axis=0, dtype=np.int16).astype(np.intp)

    @cached_property
    def counts_by_total(self) -> np.ndarray:
        """How many people have each total and each score on an item, indexed [item, total, score]."""
        shape = (len(self.items) * self.steps + 1, self.steps + 1)
        cells = self.totals * shape[1]
        return np.stack([np.bincount(cells + row, minlength=shape[0] * shape[1]).reshape(shape) for row in self.values])

    @cached_property
    def sums(self) -> np.ndarray:
        return self.counts_by_total.sum(axis=1) @ np.arange(self.steps + 1)

    def select(self, items: Sequence[str]) -> "Scores":
        return _shifted(items, self.values[[self.items.index(item) for item in items]], self.shift)


@dataclass(frozen=True)
class Prepared:
    scores: Scores
    n_dropped: int
    # A line per filled cell: the row (from 0), the item's position and the score given.
    imputed: np.ndarray


def default_min_size(n: int) -> int:
    """The smallest rest-score group that a sample of `n` allows."""
    if n < 150:
        return 50
    return n // (3 if n <= 250 else 5 if n < 500 else 10)


def prepare(
    answers: ArrayLike,
    items: Sequence[str],
    *,
    reverse: Sequence[str] = (),
    missing: Missing = "listwise",
    score_range: tuple[int, int] | None = None,
    min_size: int | None = None,
) -> Prepared:
    """`answers` has a row per person and a column per item, with NaN for a missing answer."""
    check_names(items, reverse)
    if missing not in ("listwise", "two-way"):
        raise PsychometricsError(f"Missing answers are handled 'listwise' or 'two-way', not {missing!r}.")
    table = np.asarray(answers, dtype=float)
    if table.ndim != 2 or table.shape[1] != len(items):
        raise PsychometricsError(f"Expected a table with one column for each of the {len(items)} items.")
    _check_integers(table, items)
    blank = np.isnan(table)
    blanks = blank.sum(axis=1) if blank.any() else np.zeros(len(table), dtype=int)
    kept = blanks == 0 if missing == "listwise" else blanks < len(items)
    _check_rows(int(kept.sum()), len(table), min_size)
    lowest, highest = _range(table, items, score_range)

    values = np.empty(table.shape, dtype=np.int8)
    with np.errstate(invalid="ignore"):
        np.subtract(table, lowest, out=values, casting="unsafe")
    flipped = [item in reverse for item in items]
    values[:, flipped] = highest - lowest - values[:, flipped]
    imputed = np.empty((0, 3), dtype=int)
    if missing == "two-way" and blanks.any():
        imputed = _fill_two_way(values, blank, kept, highest - lowest, items)
        imputed[:, 2] += lowest
    columns = np.ascontiguousarray((values if kept.all() else values[kept]).T)
    for item, low, high in zip(items, columns.min(axis=1), columns.max(axis=1), strict=True):
        if low == high:
            raise PsychometricsError(f"Item {item} is constant: every row analysed has the same score. Leave it out.")
    return Prepared(_shifted(items, columns, lowest), len(table) - columns.shape[1], imputed)


def check_names(items: Sequence[str], reverse: Sequence[str]) -> None:
    if not 2 <= len(items) <= MAX_ITEMS:
        raise PsychometricsError(f"A scale needs at least two items and at most {MAX_ITEMS}, but got {len(items)}.")
    if repeated := [item for item, count in Counter(items).items() if count > 1]:
        raise PsychometricsError(f"These items are repeated in the list: {', '.join(repeated)}.")
    if unlisted := [item for item in reverse if item not in items]:
        raise PsychometricsError(f"These items are to be reversed but are not listed as items: {', '.join(unlisted)}.")


def _check_integers(table: np.ndarray, items: Sequence[str]) -> None:
    wrong = (np.floor(table) < table) | np.isinf(table)
    if wrong.any():
        row, column = np.argwhere(wrong)[0]
        raise PsychometricsError(
            f"Item {items[column]} has {table[row, column]:g} in row {row + 1}, but every score must be an integer."
        )


def _check_rows(n: int, given: int, min_size: int | None) -> None:
    if min_size is not None and min_size < 1:
        raise PsychometricsError(f"The smallest group size must be at least 1, not {min_size}.")
    size = min_size or default_min_size(n)
    if n < 2 * size:
        left_out = f" ({given - n} more were left out for missing answers)" if given > n else ""
        raise PsychometricsError(
            f"Only {n} rows can be analysed{left_out}, and two rest-score groups of {size} need at least {2 * size}."
        )


def _range(table: np.ndarray, items: Sequence[str], known: tuple[int, int] | None) -> tuple[int, int]:
    seen = int(np.nanmin(table)), int(np.nanmax(table))
    lowest, highest = known or seen
    if seen[0] < lowest or seen[1] > highest:
        raise PsychometricsError(f"Scores run from {seen[0]} to {seen[1]}, outside the range {lowest} to {highest}.")
    allowed = min(MAX_STEPS_PER_ITEM, MAX_STEPS // len(items))
    if highest - lowest > allowed:
        low_item, high_item = (items[int(find(table)) % len(items)] for find in (np.nanargmin, np.nanargmax))
        raise PsychometricsError(
            f"Scores run from {lowest:g} ({low_item}) to {highest:g} ({high_item}), but {len(items)} items may span at "
            f"most {allowed} points. If one of these is a code for a missing answer, leave those cells empty."
        )
    return lowest, highest


def _fill_two_way(
    values: np.ndarray, blank: np.ndarray, kept: np.ndarray, highest: int, items: Sequence[str]
) -> np.ndarray:
    """Fill each hole with row mean + item mean − overall mean. No noise is added, so that a run can be repeated."""
    values[blank] = 0
    answered = len(values) - blank.sum(axis=0)
    if not answered.all():
        raise PsychometricsError(f"Item {items[int(answered.argmin())]} has no answers. Leave it out.")
    item_sums = values.sum(axis=0)
    rows, columns = np.nonzero(blank & kept[:, None])
    row_means = values.sum(axis=1)[rows] / (len(items) - blank.sum(axis=1)[rows])
    estimates = row_means + (item_sums / answered)[columns] - item_sums.sum() / answered.sum()
    # A half goes up even when floating point leaves it a hair short.
    values[rows, columns] = np.clip(np.floor(estimates + 0.5 + 1e-12), 0, highest)
    return np.column_stack([rows, columns, values[rows, columns]])


def _shifted(items: Sequence[str], values: np.ndarray, shift: int) -> Scores:
    lowest = int(values.min())
    return Scores(tuple(items), values - np.int8(lowest), shift + lowest, int(values.max()) - lowest)
