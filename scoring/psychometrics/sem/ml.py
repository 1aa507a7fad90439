"""Maximum likelihood for one group or several, with or without gaps, plain (ML) or robust (MLR)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.factor_scores import FactorScoring
from scoring.psychometrics.sem.indices import Difference, FitIndices, fit_indices
from scoring.psychometrics.sem.layout import Cells, Estimate, Layout, is_admissible, lay_out, name_of_slot
from scoring.psychometrics.sem.likelihood import Likelihood
from scoring.psychometrics.sem.newton import invert, minimise, require_degrees_of_freedom, require_identified
from scoring.psychometrics.sem.references import Reference, baseline, saturated
from scoring.psychometrics.sem.sample import Sample
from scoring.psychometrics.sem.starts import starting_values
from scoring.psychometrics.sem.syntax import LOADING, REGRESSION, Model, Term, covariance

EQUALITIES = ("loadings", "intercepts")
MAX_PARAMETERS = 3000


class Modification(NamedTuple):
    mi: float  # the expected fall in chi-square were the parameter freed
    epc: float  # its expected change


@dataclass(frozen=True, eq=False)
class Fit:
    """A converged, identified solution. Everything beyond the estimates is worked out when first asked for."""

    model: Model
    samples: Mapping[str, Sample]
    robust: bool
    point: Likelihood

    @property
    def n(self) -> int:
        return self.point.n

    @property
    def free_parameters(self) -> int:
        return len(self.point.parameters)

    @property
    def df(self) -> int:
        return _moment_count(self.model, len(self.samples)) - self.free_parameters

    @cached_property
    def loglik(self) -> float:
        return sum(group.loglik for group in self.point.groups)

    @property
    def aic(self) -> float:
        return 2 * self.free_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return self.free_parameters * float(np.log(self.n)) - 2 * self.loglik

    @cached_property
    def admissible(self) -> bool:
        return all(is_admissible(group.residuals, np.diag(group.covariance)) for group in self.point.groups)

    @cached_property
    def _bread(self) -> np.ndarray:
        observed = self.robust or not all(sample.complete for sample in self.samples.values())
        return invert(self.point.hessian if observed else self.point.information)

    @cached_property
    def group_parameters(self) -> dict[str, dict[str, Estimate]]:
        spread = self._bread @ self.point.score_products @ self._bread if self.robust else self._bread
        with np.errstate(invalid="ignore"):
            errors = np.sqrt(np.diag(spread) / self.n)
        return {
            label: group.layout.estimates(group.values, errors, np.diag(group.covariance))
            for label, group in zip(self.samples, self.point.groups, strict=True)
        }

    @property
    def parameters(self) -> dict[str, Estimate]:
        """Those of the only group, or of the reference group."""
        return next(iter(self.group_parameters.values()))

    @cached_property
    def _saturated(self) -> list[Reference]:
        return [saturated(sample) for sample in self.samples.values()]

    @cached_property
    def _baselines(self) -> list[Reference]:
        return [baseline(sample, self.model.covariates) for sample in self.samples.values()]

    @cached_property
    def indices(self) -> FitIndices:
        best = sum(reference.loglik for reference in self._saturated)
        worst = sum(reference.loglik for reference in self._baselines)
        baseline_df = self.df + self.free_parameters - sum(reference.free_parameters for reference in self._baselines)
        return fit_indices(2 * (best - self.loglik), self.df, 2 * (best - worst), baseline_df, self._group_size)

    @property
    def _group_size(self) -> float:
        return self.n / len(self.samples)

    @cached_property
    def _scaled_df(self) -> float:
        """The degrees of freedom times the scaling factor (Yuan and Bentler, 2000, in the form Mplus uses)."""
        return sum(reference.trace for reference in self._saturated) - self.point.trace

    @property
    def scaling_factor(self) -> float:
        return self._scaled_df / self.df if self.df else 1.0

    @cached_property
    def scaled(self) -> FitIndices:
        plain = self.indices
        traces = sum(best.trace - worst.trace for best, worst in zip(self._saturated, self._baselines, strict=True))
        baseline_factor = traces / plain.baseline_df if plain.baseline_df else 1.0
        if min(self.scaling_factor, baseline_factor) <= 0:
            raise PsychometricsError("The robust test's scaling factor is not positive: there are too few rows for it.")
        baseline_chisq = plain.baseline_chisq / baseline_factor
        chisq = plain.chisq / self.scaling_factor
        return fit_indices(chisq, self.df, baseline_chisq, plain.baseline_df, self._group_size)

    @cached_property
    def srmr(self) -> float:
        total = 0.0
        for group, best in zip(self.point.groups, self._saturated, strict=True):
            sds = np.sqrt(np.diag(best.covariance))
            size = len(sds)
            covariances = np.triu(best.covariance - group.covariance[:size, :size]) / np.outer(sds, sds)
            means = (best.means - group.means[:size]) / sds
            total += group.sample.n * np.sqrt(((covariances**2).sum() + means @ means) / _moment_count(self.model, 1))
        return float(total / self.n)

    @cached_property
    def modification_indices(self) -> dict[str, Modification]:
        """Score tests, largest first. Empty with groups, gaps or shared labels, for which they are not defined here."""
        group, model = self.point.groups[0], self.model
        layout, count = group.layout, self.free_parameters
        if len(self.samples) > 1 or not group.sample.complete or len(layout.free_slots) > count:
            return {}
        free = [term for term in layout.terms if term.value is None]
        taken = {term.cell for term in free}
        candidates = [
            *(covariance(*pair) for pair in combinations(model.indicators, 2)),
            *(Term(factor, LOADING, item) for factor, item in product(model.factors, model.indicators)),
            *(Term(item, REGRESSION, cause) for item, cause in product(model.indicators, model.covariates)),
        ]
        candidates = [term for term in candidates if term.cell not in taken]
        cells = Cells.of(free + candidates, layout.variables)
        information, scores = group.information(cells), -group.gradient(cells)[count:]
        shared, own = information[:count, count:], np.diag(information)[count:]
        left = own - (shared * (invert(information[:count, :count]) @ shared)).sum(axis=0)
        found = {
            term.name: Modification(score**2 / rest, score / rest)
            for term, score, rest, whole in zip(candidates, scores.tolist(), left.tolist(), own.tolist(), strict=True)
            if rest > 1e-9 * whole
        }
        return dict(sorted(found.items(), key=lambda entry: -entry[1].mi))

    def scoring(self, factor: str) -> FactorScoring:
        """What it takes to score `factor` from the sample's variables, in their order."""
        group = self.point.groups[0]
        kept = [*range(len(group.sample.names)), group.layout.variables.index(factor)]
        return FactorScoring(group.means[kept], group.covariance[np.ix_(kept, kept)])

    def summary(self) -> dict[str, Any]:
        """The measures of fit, as JSON holds them."""
        likelihood = {"free_parameters": self.free_parameters, "loglik": self.loglik, "aic": self.aic, "bic": self.bic}
        summary = {"fit": asdict(self.indices) | likelihood | {"srmr": self.srmr}}
        if self.robust:
            summary["fit_scaled"] = asdict(self.scaled) | {"scaling_factor": self.scaling_factor}
        return summary

    def as_dict(self) -> dict[str, Any]:
        result = {"n": self.n, "admissible": self.admissible, **self.summary()}
        groups = {
            label: {"n": self.samples[label].n, "parameters": {name: e._asdict() for name, e in parameters.items()}}
            for label, parameters in self.group_parameters.items()
        }
        if len(groups) > 1:
            return result | {"groups": groups}
        (group,) = groups.values()
        result["parameters"] = group["parameters"]
        if self.modification_indices:
            result["modification_indices"] = {
                name: found._asdict() | ({"mi_scaled": found.mi / self.scaling_factor} if self.robust else {})
                for name, found in self.modification_indices.items()
            }
        return result


def fit_ml(
    model: Model,
    data: Sample | Mapping[str, Sample],
    *,
    robust: bool = False,
    equal: Collection[str] = (),
    start: Mapping[str, float] | None = None,
) -> Fit:
    """Fit `model` to a sample, or to one for each group, the first being the reference.

    `equal` holds loadings, intercepts or both equal across groups. `start` overrides starting values by name.
    """
    samples = {"": data} if isinstance(data, Sample) else data
    if unknown := set(equal) - set(EQUALITIES):
        raise PsychometricsError(f"Only loadings and intercepts can be held equal, not {', '.join(sorted(unknown))}.")
    for sample in samples.values():
        sample.require(model.observed)
    layouts, count = lay_out(model, model.terms, [sample.names for sample in samples.values()], equal)
    require_degrees_of_freedom(_moment_count(model, len(samples)), count)
    if count > MAX_PARAMETERS:
        raise PsychometricsError(f"The model has {count:,} free parameters; at most {MAX_PARAMETERS:,} can be fitted.")
    evaluate = partial(Likelihood, layouts, list(samples.values()))
    point = minimise(evaluate, _first_point(model, layouts, list(samples.values()), count, start or {}))
    require_identified(point.information, partial(name_of_slot, layouts))
    return Fit(model, samples, robust, point)


def _moment_count(model: Model, groups: int) -> int:
    return groups * len(model.observed) * (len(model.observed) + 3) // 2


def _first_point(
    model: Model, layouts: Sequence[Layout], samples: Sequence[Sample], count: int, start: Mapping[str, float]
) -> Likelihood:
    sums, rows = np.zeros(count), np.zeros(count)
    is_variance, is_covariance = np.zeros(count, bool), np.zeros(count, bool)
    for layout, sample in zip(layouts, samples, strict=True):
        values = starting_values(model, layout, sample.means, sample.covariance)
        if start:
            values = np.array([start.get(term.name, value) for term, value in zip(layout.terms, values, strict=True)])
        slots, cells = layout.free_slots, layout.free_cells
        np.add.at(sums, slots, sample.n * values[layout.free])
        np.add.at(rows, slots, sample.n)
        is_variance[slots], is_covariance[slots] = cells.is_variance, ~cells.is_variance & ~cells.is_path
    parameters = sums / rows
    for _ in range(30):
        try:
            return Likelihood(layouts, samples, parameters)
        except np.linalg.LinAlgError:
            parameters = parameters * np.select([is_variance, is_covariance], [1.5, 0.5], 1)
    raise PsychometricsError("The model's fixed values imply an impossible covariance matrix.")


def difference_test(one: Fit, other: Fit) -> Difference:
    """Compare nested fits to the same rows; under MLR by the scaled difference of Satorra and Bentler (2001)."""
    relaxed, restricted = sorted((one, other), key=lambda fit: fit.df)
    if one.n != other.n or set(one.model.observed) != set(other.model.observed):
        raise PsychometricsError("Two models can be compared only on the same rows and variables.")
    df = restricted.df - relaxed.df
    if not df:
        raise PsychometricsError("The two models have the same degrees of freedom, so neither is nested in the other.")
    chisq = 2 * (relaxed.loglik - restricted.loglik)
    if chisq < -1e-4:
        raise PsychometricsError("The model with fewer parameters fits better, so it is not nested in the other.")
    if one.robust:
        scaling = (restricted._scaled_df - relaxed._scaled_df) / df
        if scaling <= 0:
            raise PsychometricsError("The scaled difference test is undefined here: its scaling factor is negative.")
        chisq /= scaling
    return Difference(max(chisq, 0.0), df, float(chdtrc(df, max(chisq, 0.0))))
