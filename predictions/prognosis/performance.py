"""Discrimination and calibration of a linear predictor, on the log-odds scale.

A predictor is one row of values, or a stack with a row for each imputed table.
"""

import math
from dataclasses import dataclass

import numpy as np

from predictions.prognosis.arrays import NORMAL_95, Floats, Integers, existing, expit, logit
from predictions.prognosis.newton import maximise
from predictions.prognosis.rubin import pool_one

# Predictors are rounded to this many decimals, so that equal patients tie.
TIE_DECIMALS = 10


@dataclass(frozen=True, slots=True)
class Measures:
    """`citl` is calibration-in-the-large, `oe` observed over expected events. None means that it does not exist."""

    c: float | None
    c_se: float | None
    citl: float | None
    citl_se: float | None
    slope: float | None
    slope_se: float | None
    oe: float | None
    brier: float


def measure(outcome: Floats, linear: Floats) -> Measures:
    """Every measure, pooled over tables by Rubin's rules."""
    outcome, linear = np.asarray(outcome, dtype=float), np.atleast_2d(linear)
    risk = expit(linear)
    c, c_se = concordance(outcome, linear)
    citl, citl_se = pool_one(*calibration_in_the_large(outcome, linear))
    slope, slope_se = pool_one(*calibration_slope(outcome, linear))
    return Measures(
        c=existing(c),
        c_se=existing(c_se),
        citl=existing(citl),
        citl_se=existing(citl_se),
        slope=existing(slope),
        slope_se=existing(slope_se),
        oe=existing(outcome.sum() / np.exp(np.log(risk.sum(axis=1)).mean())),
        brier=float(np.square(risk - outcome).mean()),
    )


def concordance(outcome: Floats, score: Floats) -> tuple[float, float]:
    """The C statistic, ties counting half, and DeLong's standard error. NaN without both outcomes."""
    score = np.atleast_2d(score).round(TIE_DECIMALS)
    tables, n = score.shape
    events = int(np.sum(outcome))
    others = n - events
    if not events or not others:
        return math.nan, math.nan
    order = score.argsort(axis=1)
    ranked = np.take_along_axis(score, order, axis=1)
    opens_tie = np.ones(score.shape, dtype=bool)
    opens_tie[:, 1:] = ranked[:, 1:] != ranked[:, :-1]
    edges = np.append(np.flatnonzero(opens_tie), score.size)
    events_before = np.append(0, np.asarray(outcome, dtype=np.int64)[order].cumsum())[edges]
    others_before = edges - events_before
    firsts = np.searchsorted(edges, np.arange(tables + 1) * n)
    table = np.repeat(np.arange(tables), np.diff(firsts))

    def placements(own_before: Integers, own: int, rival_before: Integers, rivals: int) -> tuple[Floats, Floats]:
        """Over one outcome's patients: the mean share of the other's ranked below them, and that mean's variance."""
        share = (rival_before[1:] + rival_before[:-1]) / (2 * rivals) - table
        weighted = np.diff(own_before) * share
        mean = np.add.reduceat(weighted, firsts[:-1]) / own
        square = np.add.reduceat(weighted * share, firsts[:-1]) / own
        return mean, np.maximum(square - mean**2, 0) / (own - 1 or math.nan)

    c, among_events = placements(events_before, events, others_before, others)
    se = np.sqrt(among_events + placements(others_before, others, events_before, events)[1])
    if tables == 1 or c.min() <= 0 or c.max() >= 1:
        return pool_one(c, se)
    mean, error = pool_one(logit(c), se / (c * (1 - c)))
    pooled = float(expit(mean))
    return pooled, error * pooled * (1 - pooled)


def concordance_interval(c: float, se: float) -> tuple[float, float]:
    """A 95% interval made on the logit scale, so that it stays between 0 and 1."""
    if not 0 < c < 1:
        return c, c
    margin = NORMAL_95 * se / (c * (1 - c))
    return float(expit(logit(c) - margin)), float(expit(logit(c) + margin))


def log_ratio_se(events: float, n: float) -> float:
    """The standard error of the log of observed over expected events."""
    return math.sqrt(1 / events - 1 / n)


def calibration_in_the_large(outcome: Floats, linear: Floats) -> tuple[Floats, Floats]:
    """For each table, the intercept that makes mean risk equal the observed rate, and its standard error."""
    return _recalibrate(outcome, linear, free_slope=False)


def calibration_slope(outcome: Floats, linear: Floats) -> tuple[Floats, Floats]:
    """For each table, the coefficient of the predictor beside a free intercept, and its standard error."""
    return _recalibrate(outcome, linear, free_slope=True)


def _recalibrate(outcome: Floats, linear: Floats, *, free_slope: bool) -> tuple[Floats, Floats]:
    tables, n = linear.shape
    events = outcome.sum()
    estimate, se = np.full((2, tables), np.nan)
    if not 0 < events < n:
        return estimate, se
    centre = linear.mean(axis=1)
    centred = linear - centre[:, None]
    among_events = centred @ outcome
    size = 1 + free_slope

    def evaluate(points: Floats, problems: Integers) -> tuple[Floats, Floats, Floats]:
        x = centred if len(problems) == tables else centred[problems]
        intercept, slope = points[:, 0], points[:, 1] if free_slope else np.ones(len(problems))
        log_odds = x * slope[:, None]
        log_odds += intercept[:, None]
        odds = np.exp(np.minimum(log_odds, 700))
        total = odds + 1
        risk = np.divide(odds, total, out=odds)
        weight = risk / total
        value = intercept * events + slope * among_events[problems]
        value -= np.maximum(np.log(total, out=total), log_odds, out=total).sum(axis=1)
        gradient, information = np.empty((len(x), size)), np.empty((len(x), size, size))
        gradient[:, 0], information[:, 0, 0] = events - risk.sum(axis=1), weight.sum(axis=1)
        if free_slope:
            weight *= x
            gradient[:, 1] = among_events[problems] - np.vecdot(risk, x)
            information[:, 0, 1] = information[:, 1, 0] = weight.sum(axis=1)
            information[:, 1, 1] = np.vecdot(weight, x)
        return value, gradient, information

    # Mean risk exceeds the risk at the mean predictor; allowing for that in the start saves an iteration.
    rate = events / n
    start = np.ones((tables, size))
    start[:, 0] = logit(rate) + (rate - 0.5) * np.minimum(np.vecdot(centred, centred) / n, 4)
    found = maximise(evaluate, start, tolerance=1e-5, limit=50)
    exists = found.converged
    if free_slope:
        # No finite slope fits a predictor that is constant, or that separates the outcomes.
        ill, well = linear[:, outcome == 1], linear[:, outcome == 0]
        overlap = np.minimum(well.max(axis=1) - ill.min(axis=1), ill.max(axis=1) - well.min(axis=1))
        exists = exists & (overlap > 10.0**-TIE_DECIMALS)
    estimate[exists] = (found.position[:, 1] if free_slope else found.position[:, 0] - centre)[exists]
    se[exists] = np.sqrt(np.linalg.inv(found.information[exists])[:, -1, -1])
    return estimate, se
