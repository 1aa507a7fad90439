"""Which responses an adjustment applies to, and the covariates that go with each."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from registry.instruments import UNABLE
from registry.reading import Details, Responses, visit_keys
from scoring.adjustment.measures import MEASURES, Measure

Limits = Mapping[str, Sequence[float]]
LIMIT_QUANTILES = (0.01, 0.99)


class Covariates(NamedTuple):
    """Responses by covariates. A value is a number, UNABLE, or NaN where none lies in the window."""

    values: np.ndarray
    days_before: np.ndarray


def has_condition(details: Details, condition: str, responses: Responses) -> np.ndarray:
    """Whether the condition had been diagnosed, and had not ended, on each response's day."""
    periods = details.of("condition", condition)
    ends = np.where(np.isnat(periods.ends_on), np.datetime64(date.max), periods.ends_on)
    latest_end = np.maximum.accumulate(np.append(-1, visit_keys(periods.patient, ends)))
    visits = visit_keys(responses.patient, responses.day)
    return latest_end[np.searchsorted(visit_keys(periods.patient, periods.starts_on), visits, side="right")] >= visits


def covariates_of(
    forms: Responses, names: Sequence[str], responses: Mapping[str, Responses], window_days: int
) -> Covariates:
    """Each covariate from the form's own visit, or else the latest in the window before it; never from a later one."""
    visits = visit_keys(forms.patient, forms.day)
    values, days_before = np.full((2, len(forms), len(names)), np.nan)
    for column, name in enumerate(names):
        measure = MEASURES[name]
        keys, measured = _worst_of_each_visit(measure, responses[measure.instrument.key])
        latest = np.searchsorted(keys, visits, side="right")
        # Two patients' keys lie far more than any window apart, so the gap alone decides.
        gap = visits - np.append(-1, keys)[latest]
        found = gap <= window_days
        values[found, column] = measured[latest[found] - 1]
        days_before[found, column] = gap[found]
    return Covariates(values, days_before)


def _worst_of_each_visit(measure: Measure, source: Responses) -> tuple[np.ndarray, np.ndarray]:
    """Measure by measure, since of two forms on one day each may hold what the other left blank."""
    measured = measure.values(source.answers)
    usable = np.isfinite(measured) | (measured == UNABLE)
    keys, measured = visit_keys(source.patient, source.day)[usable], measured[usable]
    if np.diff(keys).all():
        return keys, measured
    order = np.lexsort((np.where(np.isfinite(measured) & measure.higher_is_better, -measured, measured), keys))
    worst = order[np.diff(keys[order], append=-1) != 0]
    return keys[worst], measured[worst]


def limits_of(values: np.ndarray, names: Sequence[str]) -> dict[str, list[float]]:
    """The range in which each test was seen often enough for a straight line to be trusted."""
    return {
        name: np.quantile(column[np.isfinite(column)], LIMIT_QUANTILES).tolist()
        for name, column in zip(names, values.T, strict=True)
        if MEASURES[name].is_test and np.isfinite(column).any()
    }


def with_unable_as_worst(values: np.ndarray, names: Sequence[str], limits: Limits) -> np.ndarray:
    worst = [limits[name][not MEASURES[name].higher_is_better] if name in limits else np.nan for name in names]
    return np.where(values == UNABLE, worst, values)


def within_limits(values: np.ndarray, names: Sequence[str], limits: Limits) -> np.ndarray:
    low, high = np.array([limits.get(name, (-np.inf, np.inf)) for name in names]).T
    return np.clip(with_unable_as_worst(values, names, limits), low, high)
