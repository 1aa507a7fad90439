"""Whether the chance of passing each item step rises with the total of the other items."""

from dataclasses import dataclass

import numpy as np

from scoring.psychometrics.mokken.restscores import MIN_VIOLATION_PERCENT, Violations, group_starts
from scoring.psychometrics.mokken.scores import Scores

CRITICAL_Z = 1.6449


@dataclass(frozen=True)
class Monotonicity:
    group_sizes: np.ndarray
    group_upper: np.ndarray
    group_means: np.ndarray
    # Indexed [step, group].
    step_proportions: np.ndarray
    violations: Violations


def check_monotonicity(scores: Scores, min_size: int) -> tuple[Monotonicity, ...]:
    levels = np.arange(scores.steps + 1)
    rest_scores = np.arange((len(scores.items) - 1) * scores.steps + 1)
    by_rest_score = scores.counts_by_total[:, rest_scores[:, None] + levels, levels]
    return tuple(_check_item(counts, min_size) for counts in by_rest_score)


def _check_item(counts: np.ndarray, min_size: int) -> Monotonicity:
    people = counts.sum(axis=1)
    starts = group_starts(people, min_size)
    reached = np.add.reduceat(counts, starts)[:, ::-1].cumsum(axis=1)[:, ::-1].T
    sizes, passed = reached[0], reached[1:]
    failed, proportions = sizes - passed, passed / sizes

    groups = np.arange(len(starts))
    lower, higher = np.nonzero(groups[:, None] < groups)
    active = (passed[:, lower] > 0) & (failed[:, higher] > 0)
    scaled_drop = passed[:, lower] * sizes[higher] - passed[:, higher] * sizes[lower]
    step, pair = np.nonzero(100 * scaled_drop > MIN_VIOLATION_PERCENT * sizes[lower] * sizes[higher])
    low, high = (step, lower[pair]), (step, higher[pair])
    gap = np.sqrt((passed[high] + 1) * (failed[low] + 1)) - np.sqrt(passed[low] * failed[high])
    z = 2 * np.abs(gap) / np.sqrt(sizes[lower[pair]] + sizes[higher[pair]] - 1)
    return Monotonicity(
        group_sizes=sizes,
        group_upper=np.maximum.reduceat(np.arange(len(people)) * (people > 0), starts),
        group_means=proportions.sum(axis=0),
        step_proportions=proportions,
        violations=Violations.among(int(active.sum()), proportions[low] - proportions[high], z, z > CRITICAL_Z),
    )
