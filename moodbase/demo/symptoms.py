"""From a patient's mood, a standard normal, to MS traits and to answers on the three mood questionnaires."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from moodbase.demo.population import MS, Population

TRAITS = ("fatigue", "cognitive", "mobility", "hand", "walk", "peg", "age", "years", "progressive")
# Each row holds a trait's correlations with mood and then with the traits before it.
_TRAIT_CORRELATIONS = [
    [0.67],
    [0.61, 0.65],
    [0.37, 0.52, 0.38],
    [0.52, 0.55, 0.53, 0.58],
    [0.05, 0.28, 0.15, 0.70, 0.35],
    [0.16, 0.27, 0.25, 0.52, 0.55, 0.52],
    [-0.13, 0.03, 0.00, 0.30, 0.10, 0.32, 0.25],
    [-0.09, 0.04, 0.03, 0.28, 0.14, 0.30, 0.25, 0.55],
    [0.01, 0.18, 0.08, 0.55, 0.28, 0.55, 0.42, 0.42, 0.38],
]
_MILDER_WITHOUT_MS = {"fatigue": 0.5, "cognitive": 0.5, "peg": 0.5}

# Loading on mood, direct paths from MS traits, shares of the four answers.
_PHQ_ITEMS: list[tuple[float, dict[str, float], list[float]]] = [
    (0.86, {}, [0.53, 0.27, 0.12, 0.08]),
    (0.84, {}, [0.53, 0.29, 0.11, 0.07]),
    (0.58, {"fatigue": 0.17}, [0.36, 0.30, 0.17, 0.17]),
    (0.42, {"fatigue": 0.51}, [0.19, 0.35, 0.23, 0.23]),
    (0.73, {}, [0.54, 0.23, 0.12, 0.11]),
    (0.82, {}, [0.63, 0.20, 0.09, 0.08]),
    (0.52, {"cognitive": 0.41}, [0.53, 0.25, 0.11, 0.11]),
    (0.51, {"cognitive": 0.26, "peg": 0.15}, [0.71, 0.17, 0.06, 0.06]),
    (0.71, {}, [0.885, 0.08, 0.02, 0.015]),
]
_PHQ_RESIDUAL_CORRELATIONS = {
    (2, 6): 0.37,
    (3, 4): 0.29,
    (7, 8): 0.14,
    (1, 2): 0.25,
    (2, 9): 0.25,
    (6, 9): 0.25,
    (3, 5): 0.10,
    (4, 5): 0.10,
}
_LASTING_SHARE_OF_RESIDUAL = 0.6

_GAD_LOADINGS = np.array([0.85, 0.90, 0.88, 0.82, 0.70, 0.70, 0.75])
_GAD_SHARES = [0.50, 0.28, 0.12, 0.10]

# Depression, anxiety and restlessness, correlated as the cardiac HADS paper found them.
_HADS_FACTORS = np.linalg.cholesky([[1, 0.66, 0.62], [0.66, 1, 0.68], [0.62, 0.68, 1]])
_HADS_FACTOR_OF_ITEM = [1, 0, 1, 0, 1, 0, 2, 0, 1, 0, 2, 0, 1, 2]
_HADS_LOADINGS = np.array([0.82, 0.81, 0.85, 0.86, 0.82, 0.81, 0.70, 0.76, 0.78, 0.55, 0.52, 0.81, 0.82, 0.62])
_HADS_SHARES = [0.50, 0.32, 0.13, 0.05]


def cut_points(shares: Sequence[float]) -> np.ndarray:
    return np.array([NormalDist().inv_cdf(share) for share in np.cumsum(shares)[:-1]])


def categories(normal: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Cut a standard normal into 0, 1, 2... with these shares."""
    return np.searchsorted(cut_points(shares), normal).astype(float)


def _symmetric(size: int, above_diagonal: dict[tuple[int, int], float]) -> np.ndarray:
    matrix = np.eye(size)
    for (row, column), value in above_diagonal.items():
        matrix[row, column] = matrix[column, row] = value
    return matrix


class Symptoms:
    """Holds what is lasting about each patient, so that one patient's visits resemble each other."""

    def __init__(self, rng: np.random.Generator, population: Population) -> None:
        self._rng = rng
        patients = len(population)

        pairs = {(i + 1, j): value for i, row in enumerate(_TRAIT_CORRELATIONS) for j, value in enumerate(row)}
        correlations = _symmetric(1 + len(TRAITS), pairs)
        root = np.linalg.cholesky(correlations)
        self._trait_on_mood = root[1:, 0]
        self._lasting_traits = rng.standard_normal((patients, len(TRAITS))) @ root[1:, 1:].T
        self._lasting_traits[~population.attends(MS)] -= [_MILDER_WITHOUT_MS.get(trait, 0) for trait in TRAITS]

        self._paths = np.array([[load, *(paths.get(trait, 0) for trait in TRAITS)] for load, paths, _ in _PHQ_ITEMS])
        self._cuts = np.array([cut_points(shares) for *_, shares in _PHQ_ITEMS])
        residual_sd = np.sqrt(1 - np.diag(self._paths @ correlations @ self._paths.T))
        pairs = {(i - 1, j - 1): value for (i, j), value in _PHQ_RESIDUAL_CORRELATIONS.items()}
        self._residual_root = residual_sd[:, None] * np.linalg.cholesky(_symmetric(len(_PHQ_ITEMS), pairs))
        self._lasting_residuals = self._residuals(patients, _LASTING_SHARE_OF_RESIDUAL)
        self._lasting_anxiety = rng.standard_normal(patients)
        self._lasting_restlessness = rng.standard_normal(patients)

    def traits(self, patient: np.ndarray, mood: np.ndarray) -> np.ndarray:
        return np.outer(mood, self._trait_on_mood) + self._lasting_traits[patient]

    def phq9(self, patient: np.ndarray, mood: np.ndarray) -> np.ndarray:
        latent = np.column_stack([mood, self.traits(patient, mood)]) @ self._paths.T
        latent += self._lasting_residuals[patient] + self._residuals(len(patient), 1 - _LASTING_SHARE_OF_RESIDUAL)
        return (latent[:, :, None] > self._cuts).sum(axis=2, dtype=float)

    def gad7(self, patient: np.ndarray, mood: np.ndarray) -> np.ndarray:
        anxiety = 0.7 * mood + 0.714 * self._partly_new(self._lasting_anxiety[patient])
        return self._items(anxiety[:, None], _GAD_LOADINGS, _GAD_SHARES)

    def hads(self, patient: np.ndarray, mood: np.ndarray) -> np.ndarray:
        apart_from_mood = [
            self._partly_new(each[patient]) for each in (self._lasting_anxiety, self._lasting_restlessness)
        ]
        factors = np.column_stack([mood, *apart_from_mood]) @ _HADS_FACTORS.T
        return self._items(factors[:, _HADS_FACTOR_OF_ITEM], _HADS_LOADINGS, _HADS_SHARES)

    def _partly_new(self, lasting: np.ndarray) -> np.ndarray:
        return 0.8 * lasting + 0.6 * self._rng.standard_normal(len(lasting))

    def _residuals(self, rows: int, share_of_variance: float) -> np.ndarray:
        return np.sqrt(share_of_variance) * self._rng.standard_normal((rows, len(_PHQ_ITEMS))) @ self._residual_root.T

    def _items(self, factor: np.ndarray, loadings: np.ndarray, shares: list[float]) -> np.ndarray:
        noise = self._rng.standard_normal((len(factor), len(loadings)))
        return categories(factor * loadings + noise * np.sqrt(1 - loadings**2), shares)
