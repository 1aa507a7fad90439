"""Choosing fractional polynomials by the closed test procedure (Royston and Sauerbrei)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import chdtrc

from predictions.prognosis.arrays import Floats, Integers, logit
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.forms import LINEAR, Form
from predictions.prognosis.kernels import stratified
from predictions.prognosis.newton import maximise
from predictions.prognosis.study import Study

POWERS = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0)
FIRST_DEGREE = [(power,) for power in POWERS]
SECOND_DEGREE = list(combinations_with_replacement(POWERS, 2))
SIGNIFICANCE = 0.05
MOST_CYCLES = 20

Powers = tuple[float, ...]
# For each set of regressions, the estimates that it last reached.
Starts = dict[tuple[int, bytes], Floats]


@dataclass(frozen=True, slots=True)
class Choice:
    form: Form
    p_nonlinear: float
    p_second_degree: float


def scalings(study: Study) -> dict[str, Form]:
    """Each nonlinear predictor's shift and scale. Folds and resamples keep the whole study's."""
    forms = {}
    for name in study.plan.nonlinear:
        observed = study.values[study.variables[name].terms[0], ~study.gaps(name)]
        distinct = np.unique(observed)
        shift = 0.0
        if distinct[0] <= 0:
            shift = math.ceil(round(10 * (np.diff(distinct).min() - distinct[0]), 9)) / 10
            # A gap finer than that rounding must still lift the minimum above zero.
            shift += 0.1 * bool(distinct[0] + shift <= 0)
        forms[name] = Form(LINEAR, shift, 10.0 ** round(math.log10(observed.mean() + shift)))
    return forms


def choose_forms(
    study: Study, tables: Floats, scaled: dict[str, Form], starts: Starts | None = None
) -> dict[str, Choice]:
    """Choose once for all the tables, stacked with equal weights. Choices on much the same rows may share `starts`."""
    if not scaled:
        return {}
    regression = _Regression(study, tables, scaled, {} if starts is None else starts)
    powers: dict[str, Powers] = dict.fromkeys(scaled, LINEAR)
    order = sorted(scaled, key=lambda name: -regression.deviances(powers, name, [()])[0])
    choices: dict[str, Choice] = {}
    # A predictor is tested again only when another's form has changed since.
    stale = set(order)
    for _ in range(MOST_CYCLES):
        for name in order:
            if name in stale:
                stale.remove(name)
                choices[name] = _closed_test(regression, powers, name, scaled[name])
                if choices[name].form.powers != powers[name]:
                    powers[name] = choices[name].form.powers
                    stale = set(order) - {name}
    return {name: choices[name] for name in scaled}


def _closed_test(regression: "_Regression", powers: dict[str, Powers], name: str, scaled: Form) -> Choice:
    first = regression.deviances(powers, name, FIRST_DEGREE)
    second = regression.deviances(powers, name, SECOND_DEGREE)
    p_nonlinear = float(chdtrc(3, max(first[FIRST_DEGREE.index(LINEAR)] - second.min(), 0)))
    p_second_degree = float(chdtrc(2, max(first.min() - second.min(), 0)))
    if p_nonlinear > SIGNIFICANCE:
        chosen: Powers = LINEAR
    elif p_second_degree > SIGNIFICANCE:
        chosen = FIRST_DEGREE[first.argmin()]
    else:
        chosen = SECOND_DEGREE[second.argmin()]
    return Choice(replace(scaled, powers=chosen), p_nonlinear, p_second_degree)


class _Regression:
    """Ordinary logistic regressions with an intercept for each site, on the distinct rows of the stacked tables."""

    def __init__(self, study: Study, tables: Floats, scaled: dict[str, Form], starts: Starts) -> None:
        self.starts = starts
        main = [term for name in study.plan.main for term in study.variables[name].terms]
        rows, self.counts = _distinct_rows(study, tables, main)
        site, self.outcome, values = rows[-1], rows[-2], dict(zip(main, rows, strict=False))
        self.edges = np.flatnonzero(np.diff(site, prepend=-1, append=-1))
        firsts = self.edges[:-1]
        rates = np.add.reduceat(self.counts * self.outcome, firsts) / np.add.reduceat(self.counts, firsts)
        self.intercepts = logit(rates)

        curved = {study.variables[name].terms[0]: name for name in scaled}
        columns = [values[term] for term in main if term not in curved]
        self.fixed = list(range(len(columns)))
        # For each predictor and power: z^p, and after it z^p log z.
        self.places: dict[str, dict[float, int]] = {name: {} for name in scaled}
        for term, name in curved.items():
            for power in POWERS:
                self.places[name][power] = len(columns)
                columns += replace(scaled[name], powers=(power, power)).terms(values[term])
        self.columns = np.array(columns)
        self.columns -= self.columns.mean(axis=1, keepdims=True)
        self.columns /= np.maximum(self.columns.std(axis=1, keepdims=True), 1e-12)
        # Each column's latest estimate, from which the next models start.
        self.estimates = np.zeros(len(columns))

    def deviances(self, powers: dict[str, Powers], name: str, candidates: Sequence[Powers]) -> Floats:
        """The deviance with each candidate form of one predictor, the others being held at theirs."""
        held = self.fixed + [place for other in powers if other != name for place in self._picks(other, powers[other])]
        picks = np.array([held + self._picks(name, candidate) for candidate in candidates], dtype=np.int64)
        size = picks.shape[1]
        intercepts = np.tile(self.intercepts, (len(picks), 1))

        def evaluate(points: Floats, models: Integers) -> tuple[Floats, Floats, Floats]:
            out = np.zeros(len(models)), np.zeros((len(models), size)), np.zeros((len(models), size, size))
            data = self.columns, self.outcome, self.counts, self.edges
            stratified.evaluate(*data, picks, points, models, intercepts, *out)
            return out

        if not size:
            return -2 * evaluate(np.zeros((1, 0)), np.arange(1))[0]
        start = self.estimates[picks]
        if size > len(held) + 1:
            start[:, len(held) :] /= 2
        # A form that separates a few extreme patients never converges, but its deviance does.
        key = size, picks.tobytes()
        found = maximise(evaluate, self.starts.get(key, start), tolerance=3e-3, limit=25)
        self.starts[key] = np.where(found.converged[:, None], found.position, start)
        self.estimates[held] = found.position[found.value.argmax(), : len(held)] * found.converged.all()
        if size == len(held) + 1:
            self.estimates[picks[:, -1]] = found.position[:, -1] * found.converged
        return -2 * found.value

    def _picks(self, name: str, powers: Powers) -> list[int]:
        return [self.places[name][power] + (power in powers[:place]) for place, power in enumerate(powers)]


def _distinct_rows(study: Study, tables: Floats, terms: list[int]) -> tuple[Floats, Floats]:
    """The terms, outcome and site of each distinct row, in order of site, and its weight.

    A site with one outcome is left out: its own intercept fits it perfectly, whatever the forms.
    """
    site = study.site
    events, sizes = np.bincount(site, study.outcome), np.bincount(site)
    informative = ((events > 0) & (events < sizes))[site]
    if not informative.any():
        raise PrognosisError("There is separation by site: no site has both outcomes, so --nonlinear cannot be tested.")
    wanted = tables[:, [*terms, -1]]
    varying = (wanted != wanted[0]).any(axis=(0, 1))
    alike, differing = np.flatnonzero(informative & ~varying), np.flatnonzero(informative & varying)
    stacked = np.hstack([wanted[0][:, alike], *wanted.take(differing, axis=2)])
    stacked = np.vstack([stacked, np.append(site[alike], np.tile(site[differing], len(tables)))])
    weights = np.where(np.arange(stacked.shape[1]) < len(alike), 1.0, 1 / len(tables))
    # One sort, by site and then by a hash of the row, brings equal rows together. A collision only leaves some apart.
    mixed = np.einsum("i,ij->j", np.cos(np.arange(1, len(stacked))), stacked[:-1])
    order = np.argsort(stacked[-1] + (mixed - np.floor(mixed)) / 2)
    stacked = stacked.take(order, axis=1)
    starts = np.flatnonzero(np.append(True, (stacked[:, 1:] != stacked[:, :-1]).any(axis=0)))
    return stacked.take(starts, axis=1), np.add.reduceat(weights[order], starts)
