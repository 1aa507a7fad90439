"""A data set reduced to its moments, once, for every model that is fitted to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from scoring.psychometrics.errors import PsychometricsError

Table = Mapping[str, np.ndarray]
MAX_GROUPS = 50
# Products of this many rows stay in the processor's cache.
BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that an analysis uses. Moments are of the standardised variables followed by a constant 1.

    The constant carries the means, so one matrix holds first and second moments. Rows are taken in
    patterns of missing values; complete data is the case of a single pattern.
    """

    names: tuple[str, ...]
    values: np.ndarray  # variables by rows
    rows: np.ndarray  # where each row stood in the table
    references: dict[Any, Any] = field(default_factory=dict, repr=False)  # saturated and baseline fits

    @classmethod
    def of(cls, table: Table, names: Sequence[str], *, fiml: bool = False, among: np.ndarray | None = None) -> "Sample":
        """The rows that have every named column or, for FIML, any; `among` is a mask that narrows them."""
        if not names:
            raise PsychometricsError("No columns are named.")
        if absent := [name for name in names if name not in table]:
            raise PsychometricsError(f"The data has no column named {', '.join(absent)}.")
        if len(set(names)) < len(names):
            raise PsychometricsError(f"The column {max(names, key=names.count)} is named twice.")
        values = np.array([table[name] for name in names], dtype=float)
        gaps = np.isnan(values)
        usable = ~(gaps.all(axis=0) if fiml else gaps.any(axis=0))
        rows = np.flatnonzero(usable if among is None else usable & among)
        if len(rows) <= len(names):
            empty = [name for name, column in zip(names, gaps, strict=True) if column.size and column.all()]
            raise PsychometricsError(
                f"The column {empty[0]} is empty."
                if empty
                else f"Too few rows: {len(rows)} can be used, and {len(names)} variables need more than {len(names)}."
            )
        sample = cls(tuple(names), values if len(rows) == len(usable) else values.take(rows, axis=1), rows)
        sample._check()
        return sample

    @classmethod
    def by_group(
        cls, table: Table, names: Sequence[str], groups: np.ndarray, *, fiml: bool = False, order: Any = None
    ) -> dict[str, "Sample"]:
        """A sample for each label in `groups`, sorted with the key `order`. Rows labelled "" are dropped."""
        labels = sorted(set(groups.tolist()) - {""}, key=order)
        if not 2 <= len(labels) <= MAX_GROUPS:
            raise PsychometricsError(f"Comparing groups takes 2 to {MAX_GROUPS} of them; the data has {len(labels)}.")
        samples = {}
        for label in labels:
            try:
                samples[label] = cls.of(table, names, fiml=fiml, among=groups == label)
            except PsychometricsError as fault:
                raise PsychometricsError(f'The group "{label}" cannot be fitted. {fault}') from None
        return samples

    def _check(self) -> None:
        lowest, highest = np.fmin.reduce(self.values, axis=1), np.fmax.reduce(self.values, axis=1)
        for name, low, high in zip(self.names, lowest, highest, strict=True):
            if np.isnan(low):
                raise PsychometricsError(f"The column {name} is empty.")
            if max(-low, high) > 1e50:
                raise PsychometricsError(f"The column {name} holds an infinite or enormous value.")
            if high - low < 1e-50:
                raise PsychometricsError(f"The column {name} is constant: every row used has {low:g}.")
        together = self.seen.T @ self.seen
        if not together.all():
            one, other = np.argwhere(together == 0)[0]
            raise PsychometricsError(f"No row has both {self.names[one]} and {self.names[other]}.")
        sizes, directions = np.linalg.eigh(self.correlation)
        if sizes[0] < 1e-10:
            tied = [name for name, part in zip(self.names, directions[:, 0], strict=True) if abs(part) > 1e-4]
            raise PsychometricsError(f"One of the columns {', '.join(tied)} follows exactly from the rest of them.")

    def select(self, names: Sequence[str]) -> "Sample":
        """The same rows, with fewer variables."""
        return Sample(tuple(names), self.values[[self.names.index(name) for name in names]], self.rows)

    def require(self, names: Sequence[str]) -> None:
        if odd := set(names) ^ set(self.names):
            raise PsychometricsError(
                f"The model and the sample must have the same variables: {', '.join(sorted(odd))}."
            )

    @property
    def n(self) -> int:
        return self.values.shape[1]

    @cached_property
    def complete(self) -> bool:
        return not np.isnan(self.values).any()

    @cached_property
    def _standardised(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        present = True if self.complete else ~np.isnan(self.values)
        means = self.values.mean(axis=1, where=present)
        scores = np.zeros((len(means) + 1, self.n))
        scores[-1] = 1
        centred = np.subtract(self.values, means[:, None], out=scores[:-1], where=present)
        sds = np.sqrt(np.einsum("ij,ij->i", centred, centred) / (self.n if self.complete else np.sum(present, axis=1)))
        centred /= sds[:, None]
        return means, sds, scores

    @property
    def means(self) -> np.ndarray:
        return self._standardised[0]

    @property
    def sds(self) -> np.ndarray:
        return self._standardised[1]

    @cached_property
    def _patterns(self) -> tuple[np.ndarray, list[np.ndarray]]:
        scores = self._standardised[2]
        if self.complete:
            return np.ones((1, len(scores))), [scores]
        seen = np.vstack([~np.isnan(self.values), np.ones(self.n, bool)])
        order = np.lexsort(np.packbits(~seen, axis=0))
        seen, scores = seen.take(order, axis=1), scores.take(order, axis=1)
        starts = np.flatnonzero(np.r_[True, (seen[:, 1:] != seen[:, :-1]).any(axis=0)])
        return seen[:, starts].T.astype(float), [scores[:, a:b] for a, b in pairwise([*starts, self.n])]

    @property
    def seen(self) -> np.ndarray:
        """Patterns by variables: 1 where the pattern has the variable."""
        return self._patterns[0]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.array([scores.shape[1] for scores in self._patterns[1]], dtype=float)

    @cached_property
    def moments(self) -> np.ndarray:
        """Each pattern's mean cross-products, 0 where it lacks a variable."""
        return np.array([scores @ scores.T / scores.shape[1] for scores in self._patterns[1]])

    @cached_property
    def correlation(self) -> np.ndarray:
        """Pearson's. With gaps it treats them as the mean, and serves only for starting values."""
        products = np.einsum("k,kij->ij", self.counts, self.moments)[:-1, :-1]
        scale = np.sqrt(np.diag(products))
        return products / np.outer(scale, scale)

    @property
    def covariance(self) -> np.ndarray:
        """`correlation` in the data's own units."""
        return self.correlation * np.outer(self.sds, self.sds)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(len(self.names) + 1)

    def fourth_moments(self) -> Iterator[np.ndarray]:
        """Each pattern's summed outer products of its rows' cross-products, in the order of `pairs`."""
        # Only the fullest pattern's is kept: there may be thousands, nearly all of a few rows.
        yield self._first_fourth_moments
        yield from map(self._fourth_moments, self._patterns[1][1:])

    @cached_property
    def _first_fourth_moments(self) -> np.ndarray:
        return self._fourth_moments(self._patterns[1][0])

    def _fourth_moments(self, scores: np.ndarray) -> np.ndarray:
        one, other = self.pairs
        total = np.zeros((len(one), len(one)))
        for start in range(0, scores.shape[1], BLOCK_ROWS):
            block = scores[:, start : start + BLOCK_ROWS]
            products = block[one]
            products *= block[other]
            total += products @ products.T
        return total
