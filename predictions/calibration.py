"""Whether a model expects as many relapses as are found, and the rules for calling it miscalibrated."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

ACCEPTABLE_RATIO = (0.8, 1.25)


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
