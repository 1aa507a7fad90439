"""Predicted against observed risk: by tenths, as a smooth curve, and at thresholds.

A risk is one row of values, or a stack with a row for each imputed table; counts are then per table.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from predictions.prognosis.arrays import Floats, Integers

LOESS_SPAN = 0.75


@dataclass(frozen=True, slots=True)
class Point:
    predicted: float
    observed: float


@dataclass(frozen=True, slots=True)
class Group:
    n: float
    predicted: float
    observed: float


@dataclass(frozen=True, slots=True)
class Accuracy:
    flagged: float
    sensitivity: float | None
    specificity: float | None
    ppv: float | None
    npv: float | None
    net_benefit: float
    net_benefit_all: float


def tenth_of(risk: Floats) -> Integers:
    """Each value's group, from 0 to 9. A value on a decile goes below it."""
    return np.searchsorted(np.quantile(risk, np.arange(1, 10) / 10), risk, side="left")


def tenths(outcome: Floats, risk: Floats) -> list[Group]:
    outcome, risk, tables = _stacked(outcome, risk)
    group = tenth_of(risk)
    totals = zip(np.bincount(group), np.bincount(group, risk), np.bincount(group, outcome), strict=True)
    return [Group(_per_table(n, tables), float(expected / n), float(events / n)) for n, expected, events in totals if n]


def loess(outcome: Floats, risk: Floats) -> list[Point]:
    """A local straight line with tricube weights, at every twentieth of risk."""
    outcome, risk, _ = _stacked(outcome, risk)
    nearest = max(int(LOESS_SPAN * len(risk)) - 1, 0)
    points = []
    for at in np.quantile(risk, np.arange(1, 20) / 20):
        distance = np.abs(risk - at)
        reach = np.partition(distance, nearest)[nearest]
        inside = distance < reach
        x, y = risk[inside] - at, outcome[inside]
        if len(x) and x.min() < x.max():
            weight = (1 - (distance[inside] / reach) ** 3) ** 3
            centre, level = np.average(x, weights=weight), np.average(y, weights=weight)
            observed = level - centre * (weight * (x - centre) @ y) / (weight @ (x - centre) ** 2)
        else:
            observed = outcome[distance == distance.min()].mean()
        points.append(Point(float(at), float(observed)))
    return points


def accuracies(outcome: Floats, risk: Floats, thresholds: Iterable[float]) -> list[Accuracy]:
    """What follows from flagging each patient whose risk is at a threshold or above it."""
    outcome, risk, tables = _stacked(outcome, risk)
    everyone, ill = np.sort(risk), np.sort(risk[outcome == 1])
    return [_accuracy(everyone, ill, threshold, tables) for threshold in thresholds]


def _accuracy(everyone: Floats, ill: Floats, threshold: float, tables: int) -> Accuracy:
    n, events = len(everyone), len(ill)
    flagged, found = (len(risks) - int(np.searchsorted(risks, threshold)) for risks in (everyone, ill))
    false_alarms = flagged - found
    cleared = n - events - false_alarms
    odds = threshold / (1 - threshold)
    return Accuracy(
        flagged=_per_table(flagged, tables),
        sensitivity=found / events if events else None,
        specificity=cleared / (n - events) if n > events else None,
        ppv=found / flagged if flagged else None,
        npv=cleared / (n - flagged) if n > flagged else None,
        net_benefit=(found - false_alarms * odds) / n,
        net_benefit_all=(events - (n - events) * odds) / n,
    )


def roc_curve(outcome: Floats, risk: Floats, points: int = 50) -> list[tuple[float, float]]:
    """False and true positive rates at evenly spaced quantiles of risk, from (0, 0) to (1, 1)."""
    outcome, risk, _ = _stacked(outcome, risk)
    cuts = np.append(np.unique(np.quantile(risk, np.arange(points) / points)), np.inf)[::-1]
    groups = np.sort(risk[outcome == 0]), np.sort(risk[outcome == 1])
    false, true = ((1 - np.searchsorted(group, cuts) / len(group)).tolist() for group in groups)
    return list(zip(false, true, strict=True))


def _stacked(outcome: Floats, risk: Floats) -> tuple[Floats, Floats, int]:
    tables = len(np.atleast_2d(risk))
    return np.tile(np.asarray(outcome, dtype=float), tables), np.ravel(risk), tables


def _per_table(count: int, tables: int) -> float:
    return int(count) if tables == 1 else int(count) / tables
