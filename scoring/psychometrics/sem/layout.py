"""A model's terms as cells of two matrices over all its variables: paths, and residual covariances.

This is the reticular action model (McArdle and McDonald, 1984). The last variable is the constant 1,
so intercepts are paths like any other.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scoring.psychometrics.sem.syntax import CONSTANT, LOADING, Model, Term


class Estimate(NamedTuple):
    estimate: float
    se: float | None  # None for a parameter that is not free
    std: float | None  # None where a negative variance leaves it undefined


class Cells(NamedTuple):
    row: np.ndarray
    column: np.ndarray
    is_path: np.ndarray

    @classmethod
    def of(cls, terms: Sequence[Term], variables: Sequence[str]) -> "Cells":
        place = {name: index for index, name in enumerate(variables)}
        cells = [(place[row], place[column], is_path) for row, column, is_path in (term.cell for term in terms)]
        row, column, is_path = np.array(cells, dtype=int).reshape(-1, 3).T
        return cls(row, column, is_path.astype(bool))

    @property
    def is_variance(self) -> np.ndarray:
        return self.row == self.column

    def where(self, mask: np.ndarray) -> "Cells":
        return Cells(self.row[mask], self.column[mask], self.is_path[mask])


@dataclass(frozen=True, eq=False)
class Layout:
    """One group's terms. `slots` gives each one's place among the free parameters of all groups, or -1."""

    variables: tuple[str, ...]
    terms: tuple[Term, ...]
    slots: np.ndarray

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.terms, self.variables)

    @cached_property
    def free(self) -> np.ndarray:
        return self.slots >= 0

    @cached_property
    def free_cells(self) -> Cells:
        return self.cells.where(self.free)

    @cached_property
    def free_slots(self) -> np.ndarray:
        return self.slots[self.free]

    @cached_property
    def fixed_values(self) -> np.ndarray:
        return np.array([term.value or 0.0 for term in self.terms])

    def values(self, parameters: np.ndarray) -> np.ndarray:
        values = self.fixed_values.copy()
        values[self.free] = parameters[self.free_slots]
        return values

    def matrices(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Total effects (I - paths)⁻¹, and the residual covariances."""
        size = len(self.variables)
        row, column, is_path = self.cells
        residuals, paths = both = np.zeros((2, size, size))
        both[is_path.view(np.int8), row, column] = values
        residuals = residuals + np.triu(residuals, 1).T + np.tril(residuals, -1).T
        residuals[-1, -1] = 1
        return np.linalg.inv(np.eye(size) - paths), residuals

    def estimates(self, values: np.ndarray, errors: np.ndarray, variances: np.ndarray) -> dict[str, Estimate]:
        """Name each term's value, with its standard error and its size in units of the total `variances`."""
        row, column, is_path = self.cells
        is_variance = self.cells.is_variance
        residual = np.zeros(len(variances))
        residual[row[is_variance]] = np.abs(values[is_variance])
        with np.errstate(invalid="ignore", divide="ignore"):
            sds = np.sqrt(np.append(variances[:-1], 1))
            scale = np.where(is_variance, variances[row], np.sqrt(residual[row] * residual[column]))
            standardised = values / np.where(is_path, sds[row] / sds[column], scale)
        ses = np.full(len(values), np.nan)
        ses[self.free] = errors[self.free_slots]
        return {
            term.name: Estimate(value, _finite(se), _finite(std))
            for term, value, se, std in zip(
                self.terms, values.tolist(), ses.tolist(), standardised.tolist(), strict=True
            )
        }


def _finite(value: float) -> float | None:
    return float(value) if -np.inf < value < np.inf else None


def is_admissible(residuals: np.ndarray, variances: np.ndarray) -> bool:
    """Whether the covariance matrix of residuals and factors could be one: it has no negative eigenvalue."""
    scale = np.sqrt(np.abs(variances[:-1])) + 1e-150
    return bool(np.linalg.eigvalsh(residuals[:-1, :-1] / np.outer(scale, scale))[0] > -1e-9)


def lay_out(
    model: Model, terms: Sequence[Term], observed: Sequence[Sequence[str]], equal: Collection[str] = ()
) -> tuple[list[Layout], int]:
    """A layout for each group, given its `observed` names, and the number of free parameters in all."""
    slots: dict[Hashable, int] = {}
    layouts = []
    for group, names in enumerate(observed):
        own, places = [], []
        for term in terms:
            shared = "loadings" in equal and term.operator == LOADING
            if "intercepts" in equal and term.right == CONSTANT:
                shared = term.left in model.indicators
                if group and term.left in model.factors and term not in model.written:
                    term = term._replace(value=None)
            key = term.label or (term.cell, None if shared else group)
            own.append(term)
            places.append(slots.setdefault(key, len(slots)) if term.value is None else -1)
        layouts.append(Layout((*names, *model.factors, CONSTANT), tuple(own), np.array(places)))
    return layouts, len(slots)


def name_of_slot(layouts: Sequence[Layout], slot: int) -> str:
    return next(layout.terms[place].name for layout in layouts for place in np.flatnonzero(layout.slots == slot))
