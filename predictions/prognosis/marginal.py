"""The population-average models that stand in for a multilevel one. Each starts from the ordinary fit."""

import warnings
from dataclasses import replace
from threading import Lock

import numpy as np
from statsmodels.genmod.cov_struct import Exchangeable
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_estimating_equations import GEE
from statsmodels.stats.sandwich_covariance import cov_cluster

from predictions.prognosis.arrays import Floats, Integers, expit
from predictions.prognosis.errors import NoConvergenceError
from predictions.prognosis.fitting import Fits

# Warning filters are shared by all threads.
_FILTERS = Lock()


def gee(x: Floats, outcome: Floats, site: Integers, ordinary: Fits) -> Fits:
    results = [_gee(table, outcome, site, start) for table, start in zip(x, ordinary.estimates, strict=True)]
    estimates, covariances, correlations = map(np.array, zip(*results, strict=True))
    return Fits("gee", estimates, covariances, working_correlations=correlations)


def robust(x: Floats, outcome: Floats, site: Integers, ordinary: Fits) -> Fits:
    sites, group = np.unique(site, return_inverse=True)
    sandwiches = [
        cov_cluster(((table * (outcome - expit(estimates @ table))).T, covariance), group, use_correction=False)
        for table, estimates, covariance in zip(x, ordinary.estimates, ordinary.covariances, strict=True)
    ]
    return replace(ordinary, model="robust", covariances=np.array(sandwiches) * len(sites) / (len(sites) - 1))


def _gee(x: Floats, outcome: Floats, site: Integers, start: Floats) -> tuple[Floats, Floats, float]:
    structure = Exchangeable()
    with _FILTERS, warnings.catch_warnings():
        # statsmodels warns of what `converged` also says.
        warnings.simplefilter("ignore")
        try:
            model = GEE(outcome, x.T, site, family=Binomial(), cov_struct=structure)
            result = model.fit(maxiter=100, ctol=1e-8, start_params=start, ddof_scale=0)
        except (ValueError, ZeroDivisionError, np.linalg.LinAlgError):
            result = None
    if result is None or not result.converged or not np.isfinite(result.cov_params()).all():
        raise NoConvergenceError("gee")
    return result.params, result.cov_params(), float(structure.dep_params)
