"""Optimism by resampling within sites, with the whole development repeated each time; and uniform shrinkage."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from predictions.prognosis.arrays import Floats
from predictions.prognosis.development import Model, develop
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.forms import Form
from predictions.prognosis.imputation import complete
from predictions.prognosis.performance import Measures, calibration_in_the_large, measure
from predictions.prognosis.polynomials import scalings
from predictions.prognosis.study import Study

MEASURES = ("c", "citl", "slope", "brier")
# Newton's last step is about the square of this, far inside a replicate's own noise.
REPLICATE_TOLERANCE = 1e-3


@dataclass(frozen=True, slots=True)
class Correction:
    replicates: int
    failed: int
    optimism: dict[str, float]
    adjusted: dict[str, float]
    shrinkage: float


def optimisms(study: Study, tables: Floats, model: str, replicates: Iterable[int]) -> Floats:
    """Each replicate's optimism in MEASURES, which depends on the seed and its number alone. NaN if it fails."""
    scaled = scalings(study)
    return np.array([_optimism(study, tables, scaled, model, replicate) for replicate in replicates])


def _optimism(study: Study, tables: Floats, scaled: dict[str, Form], model: str, replicate: int) -> Floats:
    random = study.random(1, replicate)
    edges, site = study.edges[::2], study.site
    sample = study.take(np.sort(random.integers(edges[site], edges[site + 1])))
    try:
        fitted = develop(sample, complete(sample, random), scaled, model=model, tolerance=REPLICATE_TOLERANCE)
    except PrognosisError:
        return np.full(len(MEASURES), np.nan)
    own, original = measure(sample.outcome, fitted.linear), measure(study.outcome, fitted.apply(study, tables))
    return _chosen(own) - _chosen(original)


def correct(apparent: Measures, optimisms: Floats) -> Correction:
    usable = optimisms[np.isfinite(optimisms).all(axis=1)]
    if not len(usable) or apparent.slope is None:
        raise PrognosisError(
            f"None of the {len(optimisms)} resamples of --bootstraps could be fitted: there are too few events."
        )
    mean = usable.mean(axis=0)
    adjusted = dict(zip(MEASURES, (_chosen(apparent) - mean).tolist(), strict=True))
    return Correction(
        replicates=len(optimisms),
        failed=len(optimisms) - len(usable),
        optimism=dict(zip(MEASURES, mean.tolist(), strict=True)),
        adjusted=adjusted,
        shrinkage=min(max(adjusted["slope"], 0.0), 1.0),
    )


def shrink(model: Model, outcome: Floats, shrinkage: float) -> Floats:
    """The coefficients times the shrinkage, with the intercept that makes mean risk equal the observed rate."""
    final = shrinkage * model.pooled.estimate
    final[0] += calibration_in_the_large(outcome, final @ model.design.values)[0].mean()
    return final


def _chosen(measures: Measures) -> Floats:
    return np.array([getattr(measures, key) for key in MEASURES], dtype=float)
