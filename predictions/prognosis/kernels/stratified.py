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
    sites: Integers,
    picks: Integers,
    points: Floats,
    models: Integers,
    intercepts: Floats,
    values: Floats,
    gradients: Floats,
    information: Floats,
) -> None:
    """Add these sites' shares to the last three arrays, for each point in its model.

    A model's terms are the columns in its row of `picks`. A row stands for `counts` patients, of whom the share
    `outcome` had an event. Every site must have both outcomes. `intercepts` holds each model's from call to call.
    """
    terms = points.shape[1]
    sums = np.empty(terms)
    for site in sites:
        low, high = edges[site], edges[site + 1]
        y, count, n = outcome[low:high], counts[low:high], high - low
        x, linear, odds, w, residual = np.empty((terms, n)), np.empty(n), np.empty(n), np.empty(n), np.empty(n)
        events = dot(y, count)
        for k in range(len(models)):
            for j in range(terms):
                source, target = columns[picks[models[k], j], low:high], x[j]
                for i in range(n):
                    target[i] = source[i]
            combine(x, points[k], linear)
            for i in range(n):
                odds[i] = math.exp(min(linear[i], CERTAIN))
            intercept = intercepts[models[k], site]
            for _ in range(100):
                expected, variance = risk_sums(odds, count, intercept)
                step = (events - expected) / (variance + 1e-300)
                intercept += max(-LONGEST_STEP, min(LONGEST_STEP, step))
                if not abs(step) > 1e-6:
                    break
            intercepts[models[k], site] = intercept
            factor, total, value = math.exp(intercept), 1e-300, 0.0
            for i in range(n):
                spared = 1.0 / (1.0 + odds[i] * factor)
                risk = odds[i] * factor * spared
                w[i], residual[i] = count[i] * risk * spared, count[i] * (y[i] - risk)
                total += w[i]
            for i in range(n):
                own = linear[i] + intercept
                value += count[i] * (y[i] * own - max(math.log(1.0 + odds[i] * factor), own))
            values[k] += value
            for j in range(terms):
                gradients[k, j] += dot(x[j], residual)
                sums[j] = dot(x[j], w)
                for other in range(j + 1):
                    information[k, j, other] -= sums[j] * sums[other] / total
            add_cross_products(x, w, residual, information[k])
