"""Whether a model expects as many relapses as are found, and the rules for calling it miscalibrated."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from predictions.timeline import first_rows

ACCEPTABLE_RATIO = (0.8, 1.25)
ACCEPTABLE_SLOPE = (0.7, 1.3)
# Fewer say nothing about calibration, and their row in a report would be close to one patient's outcome.
FEWEST_PATIENTS = 10


@dataclass(frozen=True)
class Ratio:
    """Relapses observed over relapses expected. It is NaN where nothing was expected."""

    rows: int
    observed: int
    expected: float
    estimate: float
    low: float
    high: float

    @property
    def is_acceptable(self) -> bool:
        return ACCEPTABLE_RATIO[0] <= self.estimate <= ACCEPTABLE_RATIO[1]

    @property
    def probably_off(self) -> bool:
        """Grounds for a warning: wrong by enough to matter, and by more than chance."""
        return not self.is_acceptable and (self.low > 1 or self.high < 1)

    @property
    def clearly_off(self) -> bool:
        """Grounds for withholding the number: no acceptable ratio lies in the interval."""
        return self.low > ACCEPTABLE_RATIO[1] or self.high < ACCEPTABLE_RATIO[0]


def slope_is_clearly_off(low: float, high: float) -> bool:
    """Grounds for withholding the number: no acceptable slope lies in the interval."""
    return low > ACCEPTABLE_SLOPE[1] or high < ACCEPTABLE_SLOPE[0]


def observed_to_expected(
    outcome: np.ndarray, risk: np.ndarray, patient: np.ndarray | None = None, confidence: float = 0.95
) -> Ratio:
    """The ratio with a score interval for a count whose variance is a multiple of its mean.

    Give `patient` where one patient has several rows: a relapse that is counted twice then weighs no more than one.
    """
    observed, expected = float(np.sum(outcome)), float(np.sum(risk))
    if not expected:
        return Ratio(len(outcome), int(observed), 0.0, np.nan, np.nan, np.nan)
    member = np.arange(len(outcome)) if patient is None else np.unique(patient, return_inverse=True)[1]
    found, foreseen = np.bincount(member, outcome), np.bincount(member, risk)
    ratio = observed / expected
    # The prior of one typical patient's rows keeps a handful of relapses from giving a narrow interval.
    rows_each = len(outcome) / len(found)
    dispersion = (np.sum((found - ratio * foreseen) ** 2) + rows_each**2) / (observed + rows_each)
    spread = NormalDist().inv_cdf(0.5 + confidence / 2) ** 2 * dispersion
    centre, margin = observed + spread / 2, np.sqrt(spread * (observed + spread / 4))
    low, high = max(centre - margin, 0.0) / expected, (centre + margin) / expected
    return Ratio(len(outcome), int(observed), expected, ratio, float(low), float(high))


def members_by_label(label: np.ndarray) -> dict[Any, np.ndarray]:
    return {each: label == each for each in np.unique(label).tolist()}


def large_enough(parts: dict[Any, np.ndarray], patient: np.ndarray) -> dict[Any, np.ndarray]:
    """The sites or groups, each a mask over the rows, that have enough patients to be reported on their own."""
    return {name: member for name, member in parts.items() if len(first_rows(patient[member])) >= FEWEST_PATIENTS}
