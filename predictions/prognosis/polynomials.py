"""Choosing fractional polynomials by the closed test procedure (Royston and Sauerbrei)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import chdtrc

from predictions.prognosis.arrays import Floats
from predictions.prognosis.contest import Contest
from predictions.prognosis.forms import LINEAR, Form
from predictions.prognosis.study import Study

POWERS = (-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0)
FIRST_DEGREE = [(power,) for power in POWERS]
SECOND_DEGREE = list(combinations_with_replacement(POWERS, 2))
SIGNIFICANCE = 0.05
MOST_CYCLES = 20

Powers = tuple[float, ...]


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


class FormChooser:
    """Chooses once for all the tables, stacked with equal weights, in regressions with an intercept for each site."""

    def __init__(self, study: Study, tables: Floats, scaled: dict[str, Form]) -> None:
        self.scaled = scaled
        if not scaled:
            return
        main = [term for name in study.plan.main for term in study.variables[name].terms]
        rows, outcome, counts = _distinct_rows(study, tables, main)
        values = dict(zip(main, rows, strict=False))
        curved = {study.variables[name].terms[0]: name for name in scaled}
        columns = [values[term] for term in main if term not in curved]
        self._fixed = list(range(len(columns)))
        # For each predictor and power: z^p, and after it z^p log z.
        self._places: dict[str, dict[float, int]] = {name: {} for name in scaled}
        for term, name in curved.items():
            distinct, place = np.unique(values[term], return_inverse=True)
            for power in POWERS:
                self._places[name][power] = len(columns)
                columns += [each[place] for each in replace(scaled[name], powers=(power, power)).terms(distinct)]
        self._contest = Contest(np.array(columns), outcome, counts, rows[-1].astype(np.int64))

    def choose(self, without: int | None = None) -> dict[str, Choice]:
        """Each predictor's form, as chosen on all the sites or without one."""
        powers: dict[str, Powers] = dict.fromkeys(self.scaled, LINEAR)

        def best(name: str, candidates: Sequence[Powers]) -> tuple[Powers, float]:
            """The candidate form of one predictor with the least deviance, the others being held at theirs."""
            held = [place for other in powers if other != name for place in self._picks(other, powers[other])]
            rivals = [self._picks(name, candidate) for candidate in candidates]
            place, deviance = self._contest.winner(self._fixed + held, rivals, without)
            return candidates[place], deviance

        order = sorted(self.scaled, key=lambda name: -best(name, [()])[1])
        choices: dict[str, Choice] = {}
        # A predictor is tested again only when another's form has changed since.
        stale = set(order)
        for _ in range(MOST_CYCLES):
            for name in order:
                if name in stale:
                    stale.remove(name)
                    choices[name] = _closed_test(partial(best, name), self.scaled[name])
                    if choices[name].form.powers != powers[name]:
                        powers[name] = choices[name].form.powers
                        stale = set(order) - {name}
        return {name: choices[name] for name in self.scaled}

    def _picks(self, name: str, powers: Powers) -> list[int]:
        return [self._places[name][power] + (power in powers[:place]) for place, power in enumerate(powers)]


def _closed_test(best: Callable[[Sequence[Powers]], tuple[Powers, float]], scaled: Form) -> Choice:
    (_, linear), (one_power, first), (two_powers, second) = best([LINEAR]), best(FIRST_DEGREE), best(SECOND_DEGREE)
    p_nonlinear = float(chdtrc(3, max(linear - second, 0)))
    p_second_degree = float(chdtrc(2, max(first - second, 0)))
    if p_nonlinear > SIGNIFICANCE:
        chosen: Powers = LINEAR
    else:
        chosen = one_power if p_second_degree > SIGNIFICANCE else two_powers
    return Choice(replace(scaled, powers=chosen), p_nonlinear, p_second_degree)


def _distinct_rows(study: Study, tables: Floats, terms: list[int]) -> tuple[Floats, Floats, Floats]:
    """The terms and site of each distinct row, in order of site; its share of events; and its weight."""
    wanted = tables[:, terms]
    varying = (wanted != wanted[0]).any(axis=(0, 1))
    alike, differing = np.flatnonzero(~varying), np.flatnonzero(varying)
    patient = np.append(alike, np.tile(differing, len(tables)))
    stacked = np.vstack([np.hstack([wanted[0][:, alike], *wanted.take(differing, axis=2)]), study.site[patient]])
    weights = np.where(varying[patient], 1 / len(tables), 1.0)
    # One sort, by site and then by a hash of the row, brings equal rows together. A collision only leaves some apart.
    mixed = np.einsum("i,ij->j", np.cos(np.arange(1, len(stacked))), stacked[:-1])
    order = np.argsort(stacked[-1] + (mixed - np.floor(mixed)) / 2)
    stacked = stacked.take(order, axis=1)
    starts = np.flatnonzero(np.append(True, (stacked[:, 1:] != stacked[:, :-1]).any(axis=0)))
    counts, events = (np.add.reduceat(each[order], starts) for each in (weights, weights * study.outcome[patient]))
    return stacked.take(starts, axis=1), events / counts, counts
