"""The saturated and baseline models that a fit is compared with. Each is fitted once for a sample."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.sem.layout import lay_out
from scoring.psychometrics.sem.likelihood import Likelihood
from scoring.psychometrics.sem.newton import minimise
from scoring.psychometrics.sem.sample import Sample
from scoring.psychometrics.sem.syntax import Model, covariance


@dataclass(frozen=True, eq=False)
class Reference:
    point: Likelihood

    @property
    def loglik(self) -> float:
        return self.point.groups[0].loglik

    @property
    def free_parameters(self) -> int:
        return len(self.point.parameters)

    @property
    def means(self) -> np.ndarray:
        return self.point.groups[0].means[:-1]

    @property
    def covariance(self) -> np.ndarray:
        return self.point.groups[0].covariance[:-1, :-1]

    @property
    def trace(self) -> float:
        return self.point.trace


def saturated(sample: Sample) -> Reference:
    return baseline(sample, sample.names)


def baseline(sample: Sample, covarying: Collection[str]) -> Reference:
    """Free means and variances, and free covariances among `covarying` alone."""
    key = frozenset(covarying)
    if key not in sample.references:
        sample.references[key] = _fit(sample, sorted(key))
    return sample.references[key]


def _fit(sample: Sample, covarying: list[str]) -> Reference:
    pairs = [*zip(sample.names, sample.names, strict=True), *combinations(covarying, 2)]
    model = Model(tuple(covariance(*pair) for pair in pairs))
    layouts, _ = lay_out(model, model.terms, [sample.names])
    moments = np.column_stack([sample.covariance, sample.means])
    evaluate = partial(Likelihood, layouts, [sample])
    point = evaluate(moments[layouts[0].cells.row, layouts[0].cells.column])
    try:
        # Without gaps the sample's own moments are the solution.
        return Reference(point if sample.complete else minimise(evaluate, point))
    except PsychometricsError:
        raise PsychometricsError("Too many values are missing to estimate the variables' covariances.") from None
