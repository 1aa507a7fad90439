"""Four estimates of the reliability of a total score."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Reliability:
    """All are None when the total does not vary, and `glb` is when the covariance matrix is singular."""

    alpha: float | None
    lambda2: float | None
    ms: float | None
    glb: float | None


def estimate_reliability(covariance: np.ndarray, joint_passes: np.ndarray, n: int) -> Reliability:
    """`joint_passes[i, s, j, t]` counts the people who pass both step s of item i and step t of item j."""
    n_items, variance = len(covariance), covariance.sum()
    if variance <= 1e-12 * covariance.trace():
        return Reliability(None, None, None, None)
    between = covariance[~np.eye(n_items, dtype=bool)]
    factor = n_items / (n_items - 1)
    return Reliability(
        alpha=float(factor * between.sum() / variance),
        lambda2=float((between.sum() + np.sqrt(factor * between @ between)) / variance),
        ms=float(_true_score_variance(joint_passes, n) / (variance * (n - 1) / n)),
        glb=greatest_lower_bound(covariance),
    )


def greatest_lower_bound(covariance: np.ndarray) -> float | None:
    """One minus the largest share of error variance that leaves the true-score covariance positive semidefinite.

    The semidefinite programme is solved by Newton's method on a logarithmic barrier.
    """
    scaled = covariance / np.diag(covariance).mean()
    smallest = np.linalg.eigvalsh(scaled)[0]
    if smallest < 1e-10:
        return None
    errors = np.full(len(scaled), smallest / 2)
    for barrier in np.logspace(0, -9, 7):
        errors = _centre(scaled, errors, barrier)
    return float(1 - errors.sum() / scaled.sum())


def _centre(covariance: np.ndarray, errors: np.ndarray, barrier: float) -> np.ndarray:
    for _ in range(200):
        inverse = np.linalg.inv(covariance - np.diag(errors))
        gradient = 1 / barrier - inverse.diagonal() + 1 / errors
        step = np.linalg.solve(inverse**2 + np.diag(errors**-2), gradient)
        decrement = gradient @ step
        if decrement < 1e-2:
            break
        # The barrier is self-concordant, so a step of this length stays feasible and always gains.
        errors = errors + step / (1 + np.sqrt(decrement))
    return errors


def _true_score_variance(joint_passes: np.ndarray, n: int) -> float:
    """Molenaar and Sijtsma (1988): an item's agreement with its own replication is read from neighbouring steps."""
    n_items, steps = joint_passes.shape[:2]
    joint = joint_passes.reshape(n_items * steps, -1)
    varies = (joint.diagonal() > 0) & (joint.diagonal() < n)
    item = np.repeat(np.arange(n_items), steps)[varies]
    joint = joint[varies][:, varies] / n
    share = joint.diagonal()
    known = item[:, None] != item

    # Equally popular steps form a level, and are interchangeable.
    level_share, level, level_size = np.unique(share, return_inverse=True, return_counts=True)
    tied = level_size[level] > 1
    membership = np.eye(len(level_share))[level]
    with np.errstate(invalid="ignore"):
        between_levels = (membership.T @ (joint * known) @ membership) / (membership.T @ known @ membership)
    gap = np.where(known, share - share[:, None], 0)
    neighbours = [np.where(side > 0, side, np.inf) for side in (gap, -gap)]

    first, second = np.nonzero(~known)
    collected = []
    for own, other in ((first, second), (second, first)):
        for distance in neighbours:
            near = distance.argmin(axis=1)[own]
            cell = np.where(np.isfinite(distance[own, near]), between_levels[level[near], level[other]], np.nan)
            from_passes = cell * share[own] / share[near]
            from_failures = (cell * (1 - share[own]) - share[other] * (share[near] - share[own])) / (1 - share[near])
            same_level = between_levels[level[own], level[other]]
            collected += [np.where(tied[own], same_level, value) for value in (from_passes, from_failures)]
    estimates = np.nansum(collected, axis=0) / np.maximum(np.isfinite(collected).sum(axis=0), 1)
    estimates = np.clip(estimates, share[first] * share[second], np.minimum(share[first], share[second]))
    return float(joint[known].sum() + estimates.sum() - share.sum() ** 2)
