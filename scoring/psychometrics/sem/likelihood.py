"""The normal likelihood of a model, with analytic first and second derivatives.

Changing one cell changes the implied moments by uv' + vu' for two vectors u and v. Every derivative
below is built from those vectors, so no large Jacobian or Kronecker product is ever formed.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from scoring.psychometrics.sem.layout import Cells, Layout
from scoring.psychometrics.sem.newton import invert
from scoring.psychometrics.sem.sample import Sample

BLOCK_ELEMENTS = 200_000


class GroupLikelihood:
    """One group at one set of values. `value` and its derivatives are of minus the log-likelihood."""

    def __init__(self, layout: Layout, sample: Sample, values: np.ndarray) -> None:
        self.layout, self.sample, self.values = layout, sample, values
        self.effects, self.residuals = layout.matrices(values)
        constant = self.effects[-1]
        standardised = (self.effects[: len(sample.names)] - np.outer(sample.means, constant)) / sample.sds[:, None]
        self.reach = np.vstack([standardised, constant])
        self.implied = self.reach @ self.residuals @ self.reach.T

        # A variable that a pattern lacks becomes an independent unit one, which adds nothing.
        seen = sample.seen[:, :, None] * sample.seen[:, None, :]
        padded = np.where(seen, self.implied, np.eye(len(self.implied)))
        roots = np.linalg.cholesky(padded).diagonal(axis1=1, axis2=2)
        self.precision = np.linalg.inv(padded) * seen
        distances = np.einsum("kij,kij->k", self.precision, sample.moments) - 1
        self.value = float(sample.counts @ (np.log(roots).sum(axis=1) + distances / 2))

    @property
    def loglik(self) -> float:
        """In the data's own units."""
        cases = self.sample.counts @ self.sample.seen[:, :-1]
        return -self.value - float(cases @ np.log(np.sqrt(2 * np.pi) * self.sample.sds))

    @cached_property
    def means(self) -> np.ndarray:
        return self.effects[:, -1]

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of all variables, factors included."""
        return self.effects[:, :-1] @ self.residuals[:-1, :-1] @ self.effects[:, :-1].T

    @cached_property
    def _vectors(self) -> np.ndarray:
        return np.hstack([self.reach, self.reach @ self.residuals @ self.effects.T])

    def directions(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        second = self._vectors[:, cells.column + cells.is_path * len(self.effects)]
        return self.reach[:, cells.row], second / (1 + cells.is_variance)

    @cached_property
    def _free(self) -> tuple[np.ndarray, np.ndarray]:
        return self.directions(self.layout.free_cells)

    @cached_property
    def _weighted_moments(self) -> np.ndarray:
        return self.precision @ self.sample.moments @ self.precision

    @cached_property
    def _misfit(self) -> np.ndarray:
        return np.einsum("k,kij->ij", self.sample.counts, self.precision - self._weighted_moments)

    def gradient(self, cells: Cells | None = None) -> np.ndarray:
        u, v = self._free if cells is None else self.directions(cells)
        return (u * (self._misfit @ v)).sum(axis=0)

    def information(self, cells: Cells | None = None) -> np.ndarray:
        return self._traces(self.precision, *(self._free if cells is None else self.directions(cells)))

    def hessian(self) -> np.ndarray:
        hessian = self._traces(2 * self._weighted_moments - self.precision, *self._free)
        # The implied moments are linear in the covariances, so they curve only along paths.
        row, column, is_path = cells = self.layout.free_cells
        size = len(self.effects)
        misfit = (self.reach.T @ self._misfit @ self._vectors)[row[is_path]]
        effects = self.effects[column[is_path]]
        moments = effects @ self.residuals @ self.effects.T
        partner = np.where(is_path, moments[:, column] / 2, effects[:, column])
        curvature = misfit[:, row] * partner + effects[:, row] * misfit[:, column + is_path * size]
        curvature /= 1 + cells.is_variance
        hessian[is_path] += curvature
        hessian[:, is_path] += curvature.T
        return hessian

    def _traces(self, middle: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Half of tr(precision · dΣ · middle · dΣ) for every two cells, summed over rows."""
        outer = self.precision * self.sample.counts[:, None, None]
        one, other = self.sample.pairs
        if len(outer) > len(one):
            # Many patterns: regroup the sum by the precision's elements, of which there are fewer.
            middle = np.tensordot(outer[:, one, other].T, middle, 1)
            outer = np.zeros_like(middle)
            outer[np.arange(len(one)), one, other] = outer[np.arange(len(one)), other, one] = 1
        total = np.zeros((u.shape[1], u.shape[1]))
        block = 1 + BLOCK_ELEMENTS // (total.size + 1)
        for start in range(0, len(outer), block):
            a, b = outer[start : start + block], middle[start : start + block]
            ua, va, ub, vb = u.T @ a, v.T @ a, u.T @ b, v.T @ b
            total += ((ua @ u) * (vb @ v) + (va @ v) * (ub @ u) + 2 * (ua @ v) * (vb @ u)).sum(axis=0)
        return (total + total.T) / 4

    def score_products(self) -> np.ndarray:
        """The rows' summed outer products of scores. A score is linear in its row's cross-products."""
        u, v = self._free
        one, other = self.sample.pairs
        halved = np.where(one == other, 0.5, 1)[:, None]
        total = np.zeros((u.shape[1], u.shape[1]))
        for precision, fourth in zip(self.precision, self.sample.fourth_moments(), strict=True):
            left, right = precision @ u, precision @ v
            weights = (left[one] * right[other] + left[other] * right[one]) * halved
            weights[-1] -= (left * v).sum(axis=0)
            total += weights.T @ fourth @ weights
        return total


class Likelihood:
    """All groups at one vector of free parameters, per row of data."""

    def __init__(self, layouts: Sequence[Layout], samples: Sequence[Sample], parameters: np.ndarray) -> None:
        self.parameters = parameters
        self.groups = [
            GroupLikelihood(layout, sample, layout.values(parameters))
            for layout, sample in zip(layouts, samples, strict=True)
        ]
        self.n = sum(sample.n for sample in samples)
        self.value = sum(group.value for group in self.groups) / self.n

    @cached_property
    def gradient(self) -> np.ndarray:
        size = len(self.parameters)
        return np.sum([np.bincount(g.layout.free_slots, g.gradient(), size) for g in self.groups], axis=0) / self.n

    @cached_property
    def information(self) -> np.ndarray:
        return self._pooled(GroupLikelihood.information)

    @cached_property
    def hessian(self) -> np.ndarray:
        return self._pooled(GroupLikelihood.hessian)

    @cached_property
    def score_products(self) -> np.ndarray:
        return self._pooled(GroupLikelihood.score_products)

    @cached_property
    def trace(self) -> float:
        """The effective number of parameters, from which robust tests are scaled. For normal data, about the count."""
        return float(np.vdot(invert(self.hessian), self.score_products))

    def _pooled(self, matrix_of: Callable[[GroupLikelihood], np.ndarray]) -> np.ndarray:
        size = len(self.parameters)
        total = np.zeros(size * size)
        for group in self.groups:
            slots = group.layout.free_slots
            np.add.at(total, (slots[:, None] * size + slots).ravel(), matrix_of(group).ravel())
        return total.reshape(size, size) / self.n
