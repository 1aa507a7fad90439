"""Internal-external cross-validation: each site in turn tests a model developed on the others."""

from dataclasses import dataclass

import numpy as np

from predictions.prognosis.arrays import Floats, expit, logit
from predictions.prognosis.development import develop
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.forms import Form
from predictions.prognosis.meta_analysis import Summary, pool_sites
from predictions.prognosis.performance import Measures, log_ratio_se, measure
from predictions.prognosis.polynomials import Starts
from predictions.prognosis.study import Study

FEWEST_SITES = 3
FEWEST_OF_EACH_OUTCOME = 5


@dataclass(frozen=True, slots=True)
class SiteResult:
    n: int
    events: int
    measures: Measures


@dataclass(frozen=True, slots=True)
class CrossValidation:
    sites: dict[str, SiteResult]
    skipped: list[str]
    pooled: dict[str, Summary | None] | None


def cross_validate(study: Study, tables: Floats, scaled: dict[str, Form], model: str) -> CrossValidation | None:
    if len(study.sites) < FEWEST_SITES:
        return None
    results, skipped = {}, []
    starts: Starts = {}
    for name in sorted(study.sites):
        own = study.site == study.sites.index(name)
        if result := _validate_site(study, tables, scaled, model, own, starts):
            results[name] = result
        else:
            skipped.append(name)
    return CrossValidation(results, skipped, _pool(list(results.values())) if len(results) > 1 else None)


def _validate_site(
    study: Study, tables: Floats, scaled: dict[str, Form], model: str, own: np.ndarray, starts: Starts
) -> SiteResult | None:
    outcome, others = study.outcome[own], np.flatnonzero(~own)
    events = int(outcome.sum())
    if min(events, len(outcome) - events) < FEWEST_OF_EACH_OUTCOME:
        return None
    try:
        fold = develop(study.take(others), tables.take(others, axis=2), scaled, model=model, starts=starts)
    except PrognosisError:
        return None
    return SiteResult(len(outcome), events, measure(outcome, fold.apply(study, tables[:, :, own])))


def _pool(results: list[SiteResult]) -> dict[str, Summary | None]:
    def values(key: str) -> Floats:
        return np.array([getattr(result.measures, key) for result in results], dtype=float)

    c = values("c")
    ratio_errors = np.array([log_ratio_se(result.events, result.n) for result in results])
    # A C of exactly 0 or 1 has no logit, and is left out of that pool.
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "c": pool_sites(logit(c), values("c_se") / (c * (1 - c)), expit),
            "citl": pool_sites(values("citl"), values("citl_se")),
            "slope": pool_sites(values("slope"), values("slope_se")),
            "oe": pool_sites(np.log(values("oe")), ratio_errors, np.exp),
        }
