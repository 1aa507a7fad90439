"""Regression factor scores from a model's implied moments. Needs numpy alone, since pages use it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class FactorScoring:
    """The joint means and covariance of the observed variables and, last, one factor."""

    means: np.ndarray
    covariance: np.ndarray

    def weights(self, present: np.ndarray) -> np.ndarray:
        """What a unit of each variable adds to the score, for each row of the mask `present`; 0 where absent."""
        both = present[:, :, None] & present[:, None, :]
        among = np.where(both, self.covariance[:-1, :-1], np.eye(present.shape[1]))
        return np.linalg.solve(among, (self.covariance[-1, :-1] * present)[:, :, None])[:, :, 0]

    def score(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's posterior mean and SD of the factor, given the variables that it has (NaN for the rest)."""
        present = ~np.isnan(values)
        packed = np.ascontiguousarray(np.packbits(present, axis=1))
        # Rows with every variable are the rule, so only the others are sorted into patterns.
        gappy = np.flatnonzero(~present.all(axis=1))
        keys = packed[gappy].view(f"S{packed.shape[1]}")[:, 0]
        _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
        weights = self.weights(np.vstack([np.ones(present.shape[1], bool), present[gappy[first]]]))
        pattern = np.zeros(len(values), dtype=int)
        pattern[gappy] = kinds + 1
        deviations = np.where(present, values - self.means[:-1], 0)
        variances = self.covariance[-1, -1] - weights @ self.covariance[-1, :-1]
        scores = self.means[-1] + np.einsum("ij,ij->i", deviations, weights[pattern])
        return scores, np.sqrt(np.maximum(variances, 0))[pattern]
