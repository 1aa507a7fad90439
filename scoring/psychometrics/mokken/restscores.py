"""What the checks of monotonicity and of item ordering share: rest-score groups, and the summary Crit."""

from dataclasses import dataclass
from math import floor, sqrt

import numpy as np

# A difference of up to 3% of the range is not counted as a violation ("minvi"). In percent, to compare in integers.
MIN_VIOLATION_PERCENT = 3


@dataclass(frozen=True)
class Violations:
    active: int
    count: int
    largest: float
    total: float
    max_statistic: float
    significant: int

    @classmethod
    def among(cls, active: int, sizes: np.ndarray, statistics: np.ndarray, significant: np.ndarray) -> "Violations":
        return cls(
            active=active,
            count=len(sizes),
            largest=float(sizes.max(initial=0)),
            total=float(sizes.sum()),
            max_statistic=float(statistics.max(initial=0)),
            significant=int(significant.sum()),
        )

    def crit(self, item_h: float) -> int:
        """Molenaar and Sijtsma's (2000) summary: under 40 is sampling error, 40 to 79 mild, 80 or more serious."""
        if not self.count:
            return 0
        value = (
            50 * (0.30 - item_h)
            + sqrt(self.count)
            + 100 * self.count / self.active
            + 100 * self.largest
            + 10 * sqrt(self.total)
            + 1000 * self.total / self.active
            + 5 * self.max_statistic
            + 10 * sqrt(self.significant)
            + 100 * self.significant / self.active
        )
        return max(floor(value), 0)


def group_starts(counts: np.ndarray, min_size: int) -> list[int]:
    """The rest score at which each group starts, given how many people have each. The remainder joins the last."""
    starts, gathered = [0], 0
    for rest_score, count in enumerate(counts.tolist()):
        gathered += count
        if gathered >= min_size:
            starts.append(rest_score + 1)
            gathered = 0
    return starts[:-1] or [0]
