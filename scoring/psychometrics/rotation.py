"""Oblique rotation by gradient projection (Jennrich, 2002), from many random starts at once."""

from collections.abc import Callable

import numpy as np

Criterion = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
STARTS = 50
MAX_STEPS = 3000
GEOMIN_EPSILON = 0.001


def _geomin(loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    squares = loadings**2 + GEOMIN_EPSILON
    means = np.exp(np.log(squares).mean(axis=2, keepdims=True))
    return means.sum(axis=(1, 2)), 2 / loadings.shape[2] * loadings / squares * means


def _quartimin(loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    squares = loadings**2
    others = squares.sum(axis=2, keepdims=True) - squares
    return (squares * others).sum(axis=(1, 2)) / 4, loadings * others


# The criterion, and whether rows are first scaled to unit length (Kaiser's normalisation, as in SPSS).
ROTATIONS: dict[str, tuple[Criterion, bool]] = {"geomin": (_geomin, False), "oblimin": (_quartimin, True)}


def rotate(loadings: np.ndarray, rotation: str, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The pattern and the factor correlations; factors largest first, each with a positive sum."""
    criterion, normalised = ROTATIONS[rotation]
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-300 if normalised else 1
    axes = _best_axes(loadings / lengths, criterion, seed)
    pattern = loadings @ np.linalg.inv(axes).T
    order = np.argsort(-(pattern**2).sum(axis=0))
    signs = np.where(pattern.sum(axis=0) < 0, -1, 1)
    axes = (axes * signs)[:, order]
    return (pattern * signs)[:, order], axes.T @ axes


def _best_axes(loadings: np.ndarray, criterion: Criterion, seed: int) -> np.ndarray:
    def evaluate(axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inverse = np.linalg.inv(axes).mT
        pattern = loadings @ inverse
        value, slope = criterion(pattern)
        gradient = -inverse @ slope.mT @ pattern
        return value, gradient - axes * (axes * gradient).sum(axis=1, keepdims=True)

    def dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.einsum("sij,sij->s", one, other)

    factors = loadings.shape[1]
    axes = np.linalg.qr(np.random.default_rng(seed).normal(size=(STARTS, factors, factors)))[0]
    value, gradient = evaluate(axes)
    length = np.full(STARTS, 0.1)
    for _ in range(MAX_STEPS):
        steepness = dot(gradient, gradient)
        moving = steepness > 1e-13
        if not moving.any():
            break
        trial = axes - length[:, None, None] * gradient
        trial /= np.linalg.norm(trial, axis=1, keepdims=True)
        trial_value, trial_gradient = evaluate(trial)
        better = moving & (trial_value <= value - 1e-4 * length * steepness + 1e-15)
        # The step length of Barzilai and Borwein, which learns the curvature from the last move.
        turn = trial_gradient - gradient
        learnt = dot(trial - axes, turn) / (dot(turn, turn) + 1e-300)
        length = np.where(better, np.where(learnt > 0, np.minimum(learnt, 1e3), 2 * length), length / 2)
        axes[better], value[better], gradient[better] = trial[better], trial_value[better], trial_gradient[better]
    return axes[np.argmin(value)]
