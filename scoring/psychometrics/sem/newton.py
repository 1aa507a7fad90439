"""Newton's method with a line search, and the test that its answer is the only one."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np
from scipy.linalg.lapack import dposv

from scoring.psychometrics.errors import PsychometricsError

MAX_STEPS = 500
# Below this predicted gain the exact second derivatives are worth their cost.
NEAR = 0.05
CONVERGED = 1e-15
SINGULAR = 1e-11


class Point(Protocol):
    """A discrepancy per row of data, with its derivatives, at given parameters."""

    parameters: np.ndarray
    value: float

    @property
    def gradient(self) -> np.ndarray: ...
    @property
    def information(self) -> np.ndarray: ...
    @property
    def hessian(self) -> np.ndarray: ...


P = TypeVar("P", bound=Point)


def minimise(evaluate: Callable[[np.ndarray], P], point: P) -> P:
    """Descend from `point` by Fisher scoring, then Newton steps. `evaluate` may raise LinAlgError out of bounds."""
    gain = np.inf
    for _ in range(MAX_STEPS):
        if not len(point.parameters):
            return point
        step = _solve(point.hessian, point.gradient) if gain < NEAR else None
        ridge = 1e-13
        while step is None and ridge < 1e3:
            step = _solve(point.information, point.gradient, ridge)
            ridge *= 100
        if step is None:
            break
        gain = point.gradient @ step
        if gain < CONVERGED:
            return point
        better = _search(evaluate, point, step, gain)
        # A direction that the data hardly informs can swamp the step; a ridge turns it downhill.
        for ridge in (1e-6, 1e-3, 1.0):
            if better is None and (step := _solve(point.information, point.gradient, ridge)) is not None:
                better = _search(evaluate, point, step, point.gradient @ step)
        if better is None:
            break
        point = better
    raise PsychometricsError(
        "The fit did not converge. The model is probably not identified by these data: "
        "look for a factor whose indicators hardly correlate, or try fewer factors."
    )


def _search(evaluate: Callable[[np.ndarray], P], point: P, step: np.ndarray, gain: float) -> P | None:
    for length in 0.5 ** np.arange(10):
        try:
            trial = evaluate(point.parameters - length * step)
        except np.linalg.LinAlgError:
            continue
        # The allowance is for rounding, which hides the last gains.
        if trial.value <= point.value - 0.1 * length * gain + 1e-12:
            return trial
    return None


def _scale(matrix: np.ndarray) -> np.ndarray:
    diagonal = np.abs(matrix.diagonal())
    return 1 / np.sqrt(np.where(diagonal > 1e-250, diagonal, 1))


def _solve(matrix: np.ndarray, vector: np.ndarray, ridge: float = 0) -> np.ndarray | None:
    scale = _scale(matrix)
    scaled = matrix * scale * scale[:, None]
    scaled.flat[:: len(scale) + 1] += ridge
    _, solution, failed = dposv(scaled.T, vector * scale, overwrite_a=True)
    return None if failed else solution * scale


def invert(matrix: np.ndarray) -> np.ndarray:
    """The inverse of a symmetric matrix, whatever the units of its parameters."""
    scale = np.outer(_scale(matrix), _scale(matrix))
    return np.linalg.inv(matrix * scale) * scale


def require_degrees_of_freedom(moments: int, parameters: int) -> None:
    if parameters > moments:
        raise PsychometricsError(
            f"The model is not identified: it has {parameters} free parameters, and the data only {moments} moments."
        )


def require_identified(information: np.ndarray, name_of: Callable[[int], str]) -> None:
    if not len(information) or _solve(information, information[0], -SINGULAR) is not None:
        return
    scale = _scale(information)
    direction = np.abs(np.linalg.eigh(information * scale * scale[:, None])[1][:, 0])
    involved: Sequence[int] = [slot for slot in np.argsort(-direction)[:4].tolist() if direction[slot] > 0.05]
    raise PsychometricsError(
        "The model is not identified: different values of its parameters fit equally well. "
        f"Look at {', '.join(map(name_of, involved))}."
    )
