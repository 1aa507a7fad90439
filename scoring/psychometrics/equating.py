"""Map a continuous score onto a questionnaire's own scale, so that both have the same distribution.

The score's distribution is smoothed by a narrow normal kernel; each whole total is spread evenly over the
unit around it. The result is kept as a monotone table. Applying one needs numpy alone.
"""

import math
from dataclasses import dataclass

import numpy as np

from scoring.psychometrics.errors import PsychometricsError

REACH = 6  # bandwidths beyond which a kernel counts as spent
STEPS = 32  # grid points in a bandwidth
LEVELS = 500  # levels tried in each unit of the total
TOLERANCE = 0.002  # of the table against those levels


@dataclass(frozen=True, eq=False)
class Transform:
    bandwidth: float
    scores: np.ndarray
    totals: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.interp(scores, self.scores, self.totals)

    def extended(self, scores: np.ndarray) -> np.ndarray:
        """The same, but going on at its mean slope past the cohort's ends, where a new patient may well lie."""
        slope = (self.totals[-1] - self.totals[0]) / (self.scores[-1] - self.scores[0])
        return self(scores) + slope * (scores - np.clip(scores, self.scores[0], self.scores[-1]))

    def rounded(self, transformed: np.ndarray) -> np.ndarray:
        return np.maximum(np.ceil(transformed - 0.5), self.totals[0] + 0.5) + 0.0


def equate(scores: np.ndarray, totals: np.ndarray) -> Transform:
    """The transform that gives `scores` the distribution of the whole numbers `totals`."""
    lower, upper = np.quantile(scores, [0.25, 0.75])
    sd = float(np.std(scores, ddof=1))
    if not sd > 0:
        raise PsychometricsError("The adjusted score is constant, so it cannot be put on the scale of the total.")
    # A tenth of Silverman's rule: a wider kernel would blur the pile of scores at the bottom of the scale.
    bandwidth = 0.09 * (min(sd, (upper - lower) / 1.34) if upper - lower > 1e-9 * sd else sd) * len(scores) ** -0.2
    places, shares = _smoothed_distribution(scores, bandwidth)

    lowest = int(totals.min())
    cumulative = np.append(0, np.cumsum(np.bincount(totals.astype(int) - lowest))) / len(totals)
    units = np.arange((len(cumulative) - 1) * LEVELS + 1) / LEVELS
    knots = np.interp(np.interp(units, np.arange(len(cumulative)), cumulative), shares, places)
    knots[0] = places[0]
    kept = _thinned(knots, units)
    return Transform(bandwidth, knots[kept], units[kept] + lowest - 0.5)


def _smoothed_distribution(scores: np.ndarray, bandwidth: float) -> tuple[np.ndarray, np.ndarray]:
    """The kernel distribution function on a fine grid, in time that grows with the rows and not their square."""
    values, counts = np.unique(scores, return_counts=True)
    margin = REACH * STEPS
    # No kernel spans a wide gap, so the grid leaves its middle out.
    gaps = np.diff(values) / bandwidth * STEPS
    skipped = np.append(0, np.cumsum(np.maximum(np.floor(gaps) - 2 * margin - 2, 0)))
    positions = (values - values[0]) / bandwidth * STEPS - skipped + margin
    below = positions.astype(int)
    size = below[-1] + margin + 2
    part = positions - below
    mass = np.bincount(below, counts * (1 - part), size) + np.bincount(below + 1, counts * part, size)
    kernel = np.diff([math.erf(step / STEPS / math.sqrt(2)) for step in range(-margin - 1, margin + 1)])
    shares = np.cumsum(np.convolve(mass, kernel, mode="same"))
    grid = np.arange(size)
    nearest = np.searchsorted((positions[1:] + positions[:-1]) / 2, grid)
    return values[0] + (grid - margin + skipped[nearest]) * bandwidth / STEPS, shares / shares[-1]


def _thinned(knots: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Few enough knots to store. Those between whole totals all stay, so rounding is exact."""
    kept = np.arange(0, len(knots), LEVELS)
    # Where nobody had a total the transform jumps; the knots inside a jump have nothing to match.
    alone = np.r_[False, (knots[1:-1] > knots[:-2]) & (knots[1:-1] < knots[2:]), False]
    while True:
        astray = np.flatnonzero(alone & (np.abs(np.interp(knots, knots[kept], units[kept]) - units) > TOLERANCE))
        if not len(astray):
            return kept
        ends = np.unique(np.searchsorted(kept, astray))
        kept = np.union1d(kept, (kept[ends - 1] + kept[ends]) // 2)
