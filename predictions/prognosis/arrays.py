"""Array types and the logistic link, without scipy, which clinic pages must not wait for."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

NORMAL_95 = 1.959963984540054


def expit(log_odds: Any) -> Any:
    return 1 / (1 + np.exp(np.minimum(-log_odds, 700)))


def logit(share: Any) -> Any:
    return np.log(share) - np.log1p(-share)


def existing(value: Any) -> float | None:
    """A plain number, or None for one that does not exist, since JSON has no NaN."""
    return float(value) if math.isfinite(value) else None
