"""The whole protocol on one table of patients.

analysis = Analysis.of(columns, Plan(outcome="relapse", site="site", predictors=["age"], bootstraps=500))
result = analysis.result(analysis.resample(range(500)))
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from predictions.prognosis import bootstrap, calibration
from predictions.prognosis.arrays import Floats, expit
from predictions.prognosis.cross_validation import cross_validate
from predictions.prognosis.development import Model, develop
from predictions.prognosis.elimination import explore
from predictions.prognosis.equation import Equation, Predictor
from predictions.prognosis.fitting import Fits
from predictions.prognosis.forms import Form
from predictions.prognosis.imputation import FEWEST_OBSERVED, borrowing_sites, original_tables
from predictions.prognosis.performance import TIE_DECIMALS, Measures, measure
from predictions.prognosis.polynomials import scalings
from predictions.prognosis.study import TOLERABLE_FAILURES, Plan, Study, prepare

SINGULAR_VARIANCE = 1e-6
ZERO_SD = 1e-3
FEWEST_SITES_FOR_SANDWICH = 30


@dataclass(frozen=True, slots=True)
class Analysis:
    """A study, its completed tables, and the model developed on them."""

    study: Study
    tables: Floats
    scaled: dict[str, Form]
    model: Model

    @classmethod
    def of(cls, columns: Mapping[str, Any], plan: Plan) -> Self:
        study = prepare(columns, plan)
        tables, scaled = original_tables(study), scalings(study)
        return cls(study, tables, scaled, develop(study, tables, scaled, model=plan.model))

    @property
    def risk(self) -> Floats:
        """Each patient's risk on each table, from the fixed effects."""
        return expit(self.model.linear.round(TIE_DECIMALS))

    def resample(self, replicates: Iterable[int]) -> Floats:
        """A row of optimisms for each numbered replicate. They may be shared among threads or machines."""
        return bootstrap.optimisms(self.study, self.tables, self.model.fits.model, replicates)

    def result(self, optimisms: Floats | None = None) -> dict[str, Any]:
        """Everything that `moodbase analyse prognosis` prints, given all the replicates' optimisms in order."""
        study, model, risk = self.study, self.model, self.risk
        outcome, apparent = study.outcome, measure(study.outcome, model.linear)
        accuracies = calibration.accuracies(outcome, risk, study.plan.thresholds.values())
        result = {
            "n": len(outcome),
            "events": int(outcome.sum()),
            "n_sites": len(study.sites),
            "n_dropped": study.n_dropped,
            "seed": study.plan.seed,
            "model": model.fits.model,
            "coefficients": {term: asdict(value) for term, value in model.coefficients().items()},
            **_describe_fits(model.fits, study.sites),
            "nonlinear": {
                name: {"form": choice.form.kind, **asdict(choice.form), "powers": list(choice.form.powers)}
                | {"p_nonlinear": choice.p_nonlinear, "p_second_degree": choice.p_second_degree}
                for name, choice in model.choices.items()
            }
            or None,
            "imputation": _describe_imputation(study),
            "apparent": asdict(apparent),
            "calibration": {
                "tenths": [asdict(group) for group in calibration.tenths(outcome, risk)],
                "loess": [asdict(point) for point in calibration.loess(outcome, risk)],
            },
            "thresholds": {typed: asdict(each) for typed, each in zip(study.plan.thresholds, accuracies, strict=True)},
            "iecv": self._describe_cross_validation(),
            "explore": asdict(explore(study, self.tables, model)) if study.plan.explore else None,
            "bootstrap": None,
            "final_model": None,
        }
        if model.fits.site_effects is not None:
            effects = model.fits.site_effects.mean(axis=0)[study.site, study.cell % 2]
            result["apparent_with_site"] = asdict(measure(outcome, model.linear + effects))
        result["warnings"] = [*_spelling_warnings(study), *_warnings(result, model)]
        return result if optimisms is None else self.corrected(result, optimisms)

    def corrected(self, result: dict[str, Any], optimisms: Floats) -> dict[str, Any]:
        """Add the bootstrap to a result that was worked out without it."""
        correction = bootstrap.correct(Measures(**result["apparent"]), optimisms)
        final = bootstrap.shrink(self.model, self.study.outcome, correction.shrinkage).tolist()
        warnings = list(result["warnings"])
        if correction.failed > TOLERABLE_FAILURES * correction.replicates:
            warnings.append(
                f"{correction.failed} of {correction.replicates} bootstrap replicates could not be fitted, so optimism "
                "may be understated."
            )
        coefficients = dict(zip(self.model.design.names, final, strict=True))
        return result | {
            "bootstrap": asdict(correction),
            "final_model": {"coefficients": coefficients},
            "warnings": warnings,
        }

    def equation(self, shrinkage: float) -> Equation:
        """The shrunken model, ready for new patients. Its predictors must be numeric."""
        study, model = self.study, self.model
        values = {name: study.values[study.variables[name].terms[0]] for name in model.columns}
        terms = np.hstack(list(model.design.values[:, 1:]))
        return Equation(
            predictors=[
                Predictor(name, model.forms.get(name, Form()), float(np.nanmin(column)), float(np.nanmax(column)))
                for name, column in values.items()
            ],
            coefficients=bootstrap.shrink(model, study.outcome, shrinkage).tolist(),
            covariance=model.pooled.covariance.tolist(),
            term_means=terms.mean(axis=1).tolist(),
            term_covariance=np.atleast_2d(np.cov(terms)).tolist(),
            average_risk=float(study.outcome.mean()),
        )

    def _describe_cross_validation(self) -> dict[str, Any] | None:
        validation = cross_validate(self.study, self.tables, self.scaled, self.model.fits.model)
        if validation is None:
            return None
        sites = {name: {"n": at.n, "events": at.events, **asdict(at.measures)} for name, at in validation.sites.items()}
        return {**asdict(validation), "sites": sites}


def _describe_fits(fits: Fits, sites: list[str]) -> dict[str, Any]:
    described: dict[str, Any] = {"log_likelihood": None}
    if fits.log_likelihoods is not None and len(fits.log_likelihoods) == 1:
        described["log_likelihood"] = fits.log_likelihoods.item()
    if fits.working_correlations is not None:
        described["working_correlation"] = float(fits.working_correlations.mean())
    if fits.site_covariances is None or fits.site_effects is None:
        return described
    sd = np.sqrt(np.diagonal(fits.site_covariances, axis1=1, axis2=2))
    if sd.shape[1] == 1:
        arms, described["random"] = ["intercept"], {"sd": float(sd.mean())}
    else:
        defined = sd.min(axis=1) >= ZERO_SD
        correlations = np.clip(fits.site_covariances[defined, 0, 1] / sd[defined].prod(axis=1), -1, 1)
        arms = ["control", "treated"]
        described["random"] = {
            "sd_control": float(sd[:, 0].mean()),
            "sd_treated": float(sd[:, 1].mean()),
            "correlation": float(correlations.mean()) if sd.mean(axis=0).min() >= ZERO_SD and defined.any() else None,
        }
    described["singular"] = bool((np.linalg.eigvalsh(fits.site_covariances)[:, 0] < SINGULAR_VARIANCE).all())
    effects = dict(zip(sites, fits.site_effects.mean(axis=0).tolist(), strict=True))
    described["site_effects"] = {site: dict(zip(arms, effects[site], strict=True)) for site in sorted(sites)}
    return described


def _describe_imputation(study: Study) -> dict[str, Any] | None:
    if not study.imputations:
        return None
    missing = {name: int(study.gaps(name).sum()) for name in study.variables}
    return {
        "m": study.imputations,
        "percent_incomplete": float(100 * np.isnan(study.values).any(axis=0).mean()),
        "missing": {name: count for name, count in missing.items() if count},
        "borrowed": {name: sorted(study.sites[site] for site in at) for name, at in borrowing_sites(study).items()},
    }


def _spelling_warnings(study: Study) -> Iterator[str]:
    texts: dict[str, Sequence[str]] = {name: variable.levels for name, variable in study.variables.items()}
    for name, values in {study.plan.site: study.sites, **texts}.items():
        spellings: dict[str, str] = {}
        for value in sorted(values):
            first = spellings.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), value)
            if first != value:
                yield f"Column {name} holds both “{first}” and “{value}”, which were taken as different values."


def _warnings(result: dict[str, Any], model: Model) -> list[str]:
    warnings = [f"The {kind} model did not converge, so the next kind was tried." for kind in model.abandoned]
    if result["model"] == "ordinary":
        warnings.append("There is one site, so this is ordinary logistic regression, untested at any other site.")
    elif result["model"] != "multilevel" and result["n_sites"] < FEWEST_SITES_FOR_SANDWICH:
        warnings.append(f"With under {FEWEST_SITES_FOR_SANDWICH} sites, this model's standard errors are too small.")
    if result.get("singular"):
        warnings.append(
            "The fit is singular: a site SD is zero, or the correlation is ±1. This is common with few sites, "
            "and the estimates are valid."
        )
    for name, sites in (result["imputation"] or {}).get("borrowed", {}).items():
        warnings.append(
            f"{name} has under {FEWEST_OBSERVED} values at {', '.join(sites)}, so it was imputed there from all "
            "sites. This assumes that those sites resemble the others."
        )
    return warnings
