"""Which of several logistic regressions has the least deviance, each having a free intercept for every site.

Choosing forms holds thousands of such contests, so they are made cheap in two ways that change no result. A model is
given up once it cannot win. And the likelihood is a sum over sites, so leaving a site out starts from the sums of all
sites less its own, and takes a pass over the other rows only for the models that may still win.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from predictions.prognosis.arrays import Flags, Floats, Integers, logit
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.kernels import stratified
from predictions.prognosis.newton import Derivatives, Maxima, invert, maximise

# How far the winner's log-likelihood may be from its maximum.
PRECISION = 1e-5
TRUSTED_REACH = 0.7
# A form that separates a few extreme patients never converges, but its deviance does.
MOST_STEPS = 25
EVENLY_SPACED_PROBES = 50


@dataclass(frozen=True, slots=True)
class _Anchor:
    """A set of models at their estimates from all the sites."""

    position: Floats
    intercepts: Floats
    derivatives: Derivatives


class Contest:
    """Rows are in order of site. Each stands for `counts` patients, of whom the share `outcome` had an event."""

    def __init__(self, columns: Floats, outcome: Floats, counts: Floats, site: Integers) -> None:
        columns /= np.maximum(columns.std(axis=1, keepdims=True), 1e-12)
        edges = np.flatnonzero(np.diff(site, prepend=-1, append=-1))
        firsts = edges[:-1]
        # Each site on its own mean: another's extreme values would otherwise push its odds past the kernel's limit.
        for own in np.split(columns, firsts[1:], axis=1):
            own -= own.mean(axis=1, keepdims=True)
        self._rows = columns, outcome, counts, edges
        self._sites = site[firsts]
        events, sizes = np.add.reduceat(counts * outcome, firsts), np.add.reduceat(counts, firsts)
        # A site with one outcome takes no part: its own intercept fits it perfectly, whatever the model.
        self._informative = (events > 0) & (np.minimum.reduceat(outcome, firsts) < 1)
        self._intercepts = logit(np.where(self._informative, events / sizes, 0.5))
        spaced = np.linspace(0, len(site) - 1, EVENLY_SPACED_PROBES, dtype=np.int64)
        # The rows on which a step's largest change in log-odds is measured.
        self._probes = columns[:, np.unique(np.concatenate([columns.argmin(axis=1), columns.argmax(axis=1), spaced]))]
        # Each column's latest estimate, from which the next models start.
        self._estimates = np.zeros(len(columns))
        self._anchors: dict[tuple[int, bytes], _Anchor] = {}

    def winner(self, held: list[int], rivals: list[list[int]], without: int | None = None) -> tuple[int, float]:
        """The best rival's place and deviance, perhaps without one site. Each model is `held` and a rival's columns."""
        picks = np.array([held + rival for rival in rivals], dtype=np.int64)
        left_out = self._sites == without
        sites = self._informative & ~left_out
        if not sites.any():
            raise PrognosisError(
                "There is separation by site: no site has both outcomes, so --nonlinear cannot be tested."
            )
        intercepts = np.tile(self._intercepts, (len(picks), 1))
        if not picks.size:
            values = self._evaluate(picks, sites, intercepts, np.zeros((1, 0)), np.arange(1))[0]
        elif without is None:
            values = self._fit_all_sites(picks, len(held), intercepts).value
        else:
            anchor = self._anchor(picks, len(held), intercepts)
            intercepts, every = anchor.intercepts.copy(), np.arange(len(picks))
            own = self._evaluate(picks, self._informative & left_out, intercepts, anchor.position, every)
            # A model that ran off to infinity leaves NaN, from which `maximise` climbs as from any bad start.
            with np.errstate(invalid="ignore"):
                value, gradient, information = map(np.subtract, anchor.derivatives, own)
            values = self._climb(picks, sites, intercepts, anchor.position, (value, gradient, information)).value
        return int(values.argmax()), -2 * float(values.max())

    def _anchor(self, picks: Integers, held: int, intercepts: Floats) -> _Anchor:
        key = picks.shape[1], picks.tobytes()
        if key not in self._anchors:
            position = self._fit_all_sites(picks, held, intercepts).position
            derivatives = self._evaluate(picks, self._informative, intercepts, position, np.arange(len(picks)))
            self._anchors[key] = _Anchor(position, intercepts, derivatives)
        return self._anchors[key]

    def _fit_all_sites(self, picks: Integers, held: int, intercepts: Floats) -> Maxima:
        start, added = self._estimates[picks], picks.shape[1] - held
        start[:, held:] /= max(added, 1)
        found = self._climb(picks, self._informative, intercepts, start)
        self._estimates[picks[0, :held]] = found.position[found.value.argmax(), :held] * found.converged.all()
        if added == 1:
            self._estimates[picks[:, -1]] = found.position[:, -1] * found.converged
        return found

    def _climb(
        self, picks: Integers, sites: Flags, intercepts: Floats, start: Floats, at_start: Derivatives | None = None
    ) -> Maxima:
        probes, assured = self._probes[picks], -np.inf

        def is_settled(derivatives: Derivatives, promised: Floats, models: Integers) -> Flags:
            nonlocal assured
            value, gradient, information = derivatives
            covariance, x = invert(information), probes[models]
            gain = np.einsum("ki,kij,kj->k", gradient, covariance, gradient) / 2
            # No step as long as Newton's changes a log-odds by more than `reach`. While that is small, so is the
            # share by which all that is left to gain can differ from what the quadratic gives (Bach, 2010).
            reach = np.sqrt(np.abs(2 * gain * ((covariance @ x) * x).sum(axis=1).max(axis=1)))
            doubt = gain * reach + np.abs(gain - promised)
            assured = max(assured, (value + np.maximum(promised - doubt, 0)).max())
            return (doubt < PRECISION) | ((reach < TRUSTED_REACH) & (value + promised + doubt < assured))

        evaluate = partial(self._evaluate, picks, sites, intercepts)
        return maximise(evaluate, start, at_start=at_start, is_settled=is_settled, limit=MOST_STEPS)

    def _evaluate(
        self, picks: Integers, sites: Flags, intercepts: Floats, points: Floats, models: Integers
    ) -> Derivatives:
        count, size = points.shape
        out = np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size))
        stratified.evaluate(*self._rows, np.flatnonzero(sites), picks, points, models, intercepts, *out)
        return out
