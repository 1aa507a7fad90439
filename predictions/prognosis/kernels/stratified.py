"""The log-likelihood of a weighted logistic regression, with a free intercept for each site profiled out."""

import math

import numpy as np

from predictions.prognosis.arrays import Floats, Integers
from predictions.prognosis.kernels.loops import (
    CERTAIN,
    LONGEST_STEP,
    add_cross_products,
    combine,
    dot,
    kernel,
    risk_sums,
)


@kernel
def evaluate(
    columns: Floats,
    outcome: Floats,
    counts: Floats,
    edges: Integers,
    picks: Integers,
    points: Floats,
    models: Integers,
    intercepts: Floats,
    values: Floats,
    gradients: Floats,
    information: Floats,
) -> None:
    """Add to the last three arrays, for each point in its model, whose terms are the columns in its row of `picks`.

    Every site must have both outcomes. `intercepts` holds each model's from one call to the next.
    """
    n, terms = len(outcome), points.shape[1]
    x = np.empty((terms, n))
    linear, odds, weights, scratch, sums = np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(terms)
    for k in range(len(models)):
        for j in range(terms):
            source, target = columns[picks[models[k], j]], x[j]
            for i in range(n):
                target[i] = source[i]
        combine(x, points[k], linear)
        for i in range(n):
            odds[i] = math.exp(min(linear[i], CERTAIN))
        value = 0.0
        for site in range(len(edges) - 1):
            low, high = edges[site], edges[site + 1]
            y, count, base, log_odds = outcome[low:high], counts[low:high], odds[low:high], linear[low:high]
            events, intercept = dot(y, count), intercepts[models[k], site]
            for _ in range(100):
                expected, variance = risk_sums(base, count, intercept)
                step = (events - expected) / (variance + 1e-300)
                intercept += max(-LONGEST_STEP, min(LONGEST_STEP, step))
                if not abs(step) > 1e-6:
                    break
            intercepts[models[k], site] = intercept
            w, residual, factor = weights[low:high], scratch[low:high], math.exp(intercept)
            total = 1e-300
            for i in range(len(y)):
                spared = 1.0 / (1.0 + base[i] * factor)
                risk = base[i] * factor * spared
                w[i], residual[i] = count[i] * risk * spared, count[i] * (y[i] - risk)
                total += w[i]
            for i in range(len(y)):
                own = log_odds[i] + intercept
                value += count[i] * (y[i] * own - max(math.log(1.0 + base[i] * factor), own))
            for j in range(terms):
                gradients[k, j] += dot(x[j, low:high], residual)
                sums[j] = dot(x[j, low:high], w)
                for other in range(j + 1):
                    information[k, j, other] -= sums[j] * sums[other] / total
        add_cross_products(x, weights, scratch, information[k])
        values[k] += value
