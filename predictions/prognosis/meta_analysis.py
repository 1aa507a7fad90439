"""Random-effects pooling of one measure over sites: REML, with Hartung-Knapp intervals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from predictions.prognosis.arrays import Floats, existing


@dataclass(frozen=True, slots=True)
class Summary:
    """`pi` is the prediction interval, in which a new site's value should lie. `tau2` is on the pooling scale."""

    estimate: float
    ci_low: float | None
    ci_high: float | None
    pi_low: float | None
    pi_high: float | None
    tau2: float
    i2: float


def pool_sites(values: Floats, errors: Floats, back: Callable[[float], float] = float) -> Summary | None:
    """Pool the sites at which the measure exists, if there are two. `back` undoes the scale that it is pooled on."""
    usable = np.isfinite(values) & np.isfinite(errors) & (errors > 0)
    values, variances = values[usable], errors[usable] ** 2
    k = len(values)
    if k < 2:
        return None
    tau2 = _between_site_variance(values, variances)
    weights = 1 / (variances + tau2)
    mean = np.average(values, weights=weights)
    variance = np.average((values - mean) ** 2, weights=weights) / (k - 1)
    confidence = stdtrit(k - 1, 0.975) * np.sqrt(variance)
    prediction = stdtrit(k - 2, 0.975) * np.sqrt(tau2 + variance) if k > 2 else np.nan
    precision = 1 / variances
    typical = (k - 1) * precision.sum() / (precision.sum() ** 2 - precision @ precision)
    with np.errstate(over="ignore"):
        return Summary(
            estimate=float(back(mean)),
            ci_low=existing(back(mean - confidence)),
            ci_high=existing(back(mean + confidence)),
            pi_low=existing(back(mean - prediction)),
            pi_high=existing(back(mean + prediction)),
            tau2=tau2,
            i2=float(100 * tau2 / (tau2 + typical)),
        )


def _between_site_variance(values: Floats, variances: Floats) -> float:
    """Search ever finer grids: the restricted likelihood can have two peaks, and its highest may be at zero."""
    grid = np.append(0, np.geomspace(1e-4 * variances.min(), 2 * np.ptp(values) ** 2 + variances.max(), 200))
    for _ in range(4):
        weights = 1 / (variances + grid[:, None])
        total = weights.sum(axis=1)
        residuals = values - (weights @ values / total)[:, None]
        best = int(np.argmax((np.log(weights) - weights * residuals**2).sum(axis=1) - np.log(total)))
        tau2 = float(grid[best])
        grid = np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 101)
    return tau2
