"""Newton's method on a batch of likelihoods at once, such as one model on each imputed table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from predictions.prognosis.arrays import Flags, Floats, Integers

# Log-likelihoods, gradients and information matrices.
Derivatives = tuple[Floats, Floats, Floats]
# Given points, and the problems that they belong to.
Evaluate = Callable[[Floats, Integers], Derivatives]
# Given derivatives, the gains that the next steps promise, and their problems.
IsSettled = Callable[[Derivatives, Floats, Integers], Flags]

# Curvature this far below the greatest is rounding error.
FLAT = 1e-11
SADDLE_STEP = 0.1


@dataclass(frozen=True, slots=True)
class Maxima:
    position: Floats
    value: Floats
    information: Floats
    converged: Flags


def maximise(
    evaluate: Evaluate,
    start: Floats,
    *,
    at_start: Derivatives | None = None,
    is_settled: IsSettled | None = None,
    tolerance: float = 1e-6,
    limit: int = 100,
) -> Maxima:
    """Climb from each row of `start` until no parameter moves by `tolerance`. Parameters should be of like scale.

    Convergence is judged on the step, not on the likelihood, which also levels off when estimates run to infinity.
    A caller that wants only the likelihood may end a climb sooner, through `is_settled`.
    """
    count, size = start.shape
    found = Maxima(start.copy(), np.empty(count), np.empty((count, size, size)), np.zeros(count, dtype=bool))
    problems = np.arange(count)
    position = start
    value, gradient, information = _defined(*(at_start or evaluate(position, problems)))
    step = _ascent(position, gradient, information)
    for _ in range(limit):
        arrived = np.abs(step).max(axis=1) < tolerance
        gain = np.vecdot(gradient, step) / 2
        if is_settled:
            arrived |= is_settled((value, gradient, information), gain, problems)
        if arrived.any():
            done = problems[arrived]
            found.position[done] = (position + step)[arrived]
            found.value[done] = (value + gain)[arrived]
            found.information[done] = information[arrived]
            found.converged[done] = True
            if arrived.all():
                return found
            problems, position, step, value, gradient, information = (
                part[~arrived] for part in (problems, position, step, value, gradient, information)
            )
        trial = position + step
        new_value, new_gradient, new_information = _defined(*evaluate(trial, problems))
        better = new_value >= value - 1e-10 * np.abs(value)
        if better.all():
            position, value, gradient, information = trial, new_value, new_gradient, new_information
            step = _ascent(position, gradient, information)
        else:
            position = np.where(better[:, None], trial, position)
            value[better], gradient[better] = new_value[better], new_gradient[better]
            information[better] = new_information[better]
            step = np.where(better[:, None], _ascent(position, gradient, information), step / 2)
    found.position[problems], found.value[problems], found.information[problems] = position, value, information
    return found


def _defined(value: Floats, gradient: Floats, information: Floats) -> Derivatives:
    """Make a point so extreme that it overflowed into one that is worse than any other, and is no maximum."""
    finite = np.isfinite(value) & np.isfinite(information).all(axis=(1, 2))
    if not finite.all():
        value[~finite], gradient[~finite], information[~finite] = -np.inf, 1, np.eye(gradient.shape[1])
    return value, gradient, information


def _ascent(position: Floats, gradient: Floats, information: Floats) -> Floats:
    """The Newton step, turned uphill and kept moving wherever the surface curves the wrong way."""
    curvature, axes = np.linalg.eigh(information)
    flat = FLAT * np.abs(curvature[:, -1:]) + 1e-300
    along = (gradient[:, None, :] @ axes)[:, 0] / np.maximum(np.abs(curvature), flat)
    if curvature[:, 0].min() < 0:
        # A variance of zero always has a zero gradient, even where it is a minimum.
        saddle = curvature < -1e3 * flat
        along[saddle] = np.copysign(np.maximum(np.abs(along[saddle]), SADDLE_STEP), along[saddle])
    reach = 1 + np.abs(position).max(axis=1, keepdims=True)
    return (axes @ np.minimum(np.maximum(along, -reach), reach)[:, :, None])[:, :, 0]


def invert(information: Floats) -> Floats:
    """Covariance matrices from information matrices, ignoring directions in which the likelihood is flat."""
    curvature, axes = np.linalg.eigh(information)
    variance = 1 / np.where(curvature > FLAT * curvature[:, -1:], curvature, np.inf)
    return (axes * variance[:, None, :]) @ axes.transpose(0, 2, 1)
