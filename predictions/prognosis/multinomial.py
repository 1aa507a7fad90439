"""Imputing a column of three or more levels from a multinomial logistic regression."""

import numpy as np

from predictions.prognosis.arrays import Floats, Integers
from predictions.prognosis.newton import invert, maximise

# The precision of a normal prior with SD 5 on each standardised coefficient. At a small site a rare level is often
# predicted perfectly, and the prior keeps its estimates finite.
PRIOR_PRECISION = 0.04


def draw_levels(tables: Floats, terms: range, known: Integers, gaps: Integers, random: np.random.Generator) -> None:
    """Draw each table's coefficients from their approximate posterior, and then a level for each gap."""
    count = len(tables)
    observed, wanted = tables[:, :, known], tables[:, :, gaps]
    indicators = np.concatenate([1 - observed[:, terms].sum(axis=1, keepdims=True), observed[:, terms]], axis=1)
    levels = np.flatnonzero(indicators.any(axis=(0, 2)))
    chosen = np.full((count, len(gaps)), levels[0])
    if len(levels) > 1:
        centre, spread = observed.mean(axis=2, keepdims=True), observed.std(axis=2, keepdims=True)
        spread[np.ptp(observed, axis=2) == 0] = np.inf
        centre[:, 0], spread[:, 0] = 0, 1
        x, new_x = (np.delete((part - centre) / spread, terms, axis=1) for part in (observed, wanted))
        log_chances = _log_chances(_draw_coefficients(x, indicators[:, levels], random), new_x)
        chosen = levels[(log_chances + random.gumbel(size=log_chances.shape)).argmax(axis=1)]
    for level, term in enumerate(terms, start=1):
        tables[:, term, gaps] = chosen == level


def _draw_coefficients(x: Floats, indicators: Floats, random: np.random.Generator) -> Floats:
    count, width, _ = x.shape
    others = indicators.shape[1] - 1
    size = others * width

    def evaluate(points: Floats, problems: Integers) -> tuple[Floats, Floats, Floats]:
        own, seen = x[problems], indicators[problems]
        across = own.transpose(0, 2, 1)
        log_chances = _log_chances(points, own)
        chances = np.exp(log_chances[:, 1:])
        value = (seen * log_chances).sum(axis=(1, 2)) - PRIOR_PRECISION * (points**2).sum(axis=1) / 2
        gradient = ((seen[:, 1:] - chances) @ across).reshape(points.shape) - PRIOR_PRECISION * points
        weighted = (chances[:, :, None] * own[:, None]).reshape(len(own), size, -1)
        information = PRIOR_PRECISION * np.eye(size) - weighted @ weighted.transpose(0, 2, 1)
        for start in range(0, size, width):
            block = slice(start, start + width)
            information[:, block, block] += weighted[:, block] @ across
        return value, gradient, information

    found = maximise(evaluate, np.zeros((count, size)), tolerance=1e-2)
    noise = np.linalg.cholesky(invert(found.information)) @ random.standard_normal((count, size, 1))
    return found.position + noise[:, :, 0]


def _log_chances(coefficients: Floats, x: Floats) -> Floats:
    linear = coefficients.reshape(len(x), -1, x.shape[1]) @ x
    linear = np.concatenate([np.zeros_like(linear[:, :1]), linear], axis=1)
    linear -= linear.max(axis=1, keepdims=True)
    return linear - np.log(np.exp(linear).sum(axis=1, keepdims=True))
