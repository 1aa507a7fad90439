"""Internal-external cross-validation: each site in turn tests a model developed on the others."""

from dataclasses import dataclass

import numpy as np

from predictions.prognosis.arrays import Floats, expit, logit
from predictions.prognosis.development import estimate
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.forms import Form
from predictions.prognosis.meta_analysis import Summary, pool_sites
from predictions.prognosis.performance import Measures, log_ratio_se, measure
from predictions.prognosis.polynomials import FormChooser
from predictions.prognosis.study import Study, require_both_outcomes

FEWEST_SITES = 3
FEWEST_OF_EACH_OUTCOME = 5
# Newton's last step is still taken, which leaves an error of about the square of this.
FOLD_TOLERANCE = 1e-4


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
    chooser = FormChooser(study, tables, scaled)
    for name in sorted(study.sites):
        if result := _validate_site(study, tables, chooser, model, study.sites.index(name)):
            results[name] = result
        else:
            skipped.append(name)
    return CrossValidation(results, skipped, _pool(list(results.values())) if len(results) > 1 else None)


def _validate_site(study: Study, tables: Floats, chooser: FormChooser, model: str, site: int) -> SiteResult | None:
    own = study.site == site
    outcome, others = study.outcome[own], np.flatnonzero(~own)
    events = int(outcome.sum())
    if min(events, len(outcome) - events) < FEWEST_OF_EACH_OUTCOME:
        return None
    rest, its_tables = study.take(others), tables.take(others, axis=2)
    try:
        require_both_outcomes(study.plan.outcome, rest.outcome)
        choices = chooser.choose(without=site)
        fold = estimate(rest, its_tables, study.plan.main, choices, model=model, tolerance=FOLD_TOLERANCE)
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
