"""Diagonally weighted least squares for ordinal indicators, with the scaled and shifted test (WLSMV)."""

from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.sem.indices import FitIndices, fit_indices
from scoring.psychometrics.sem.layout import Cells, Estimate, Layout, is_admissible, lay_out, name_of_slot
from scoring.psychometrics.sem.newton import invert, minimise, require_degrees_of_freedom, require_identified
from scoring.psychometrics.sem.ordinal import ordinal_moments
from scoring.psychometrics.sem.sample import Sample
from scoring.psychometrics.sem.starts import starting_values
from scoring.psychometrics.sem.syntax import CONSTANT, COVARIANCE, Model, Term


@dataclass(frozen=True)
class OrdinalFit:
    n: int
    admissible: bool
    parameters: dict[str, Estimate]
    free_parameters: int
    indices: FitIndices
    scaled: FitIndices
    scaling_factor: float
    shift: float
    srmr: float

    def summary(self) -> dict[str, Any]:
        # The unscaled statistic follows no chi-square distribution, so it gets no p-value and no indices.
        plain = {key: getattr(self.indices, key) for key in ("chisq", "df", "baseline_chisq", "baseline_df")}
        return {
            "fit": plain | {"free_parameters": self.free_parameters, "srmr": self.srmr},
            "fit_scaled": asdict(self.scaled) | {"scaling_factor": self.scaling_factor, "shift": self.shift},
        }

    def as_dict(self) -> dict[str, Any]:
        parameters = {name: estimate._asdict() for name, estimate in self.parameters.items()}
        return {"n": self.n, "admissible": self.admissible, **self.summary(), "parameters": parameters}


class Discrepancy:
    """The weighted distance from the slopes and correlations. Thresholds are free, so they fit exactly."""

    def __init__(
        self, layout: Layout, shape: tuple[int, int], target: np.ndarray, weights: np.ndarray, parameters: np.ndarray
    ) -> None:
        self.layout, self.weights, self.parameters = layout, weights, parameters
        self.items, count = shape
        self.covariates = slice(self.items, self.items + count)
        self.pairs = np.triu_indices(self.items, 1)
        self.values = layout.values(parameters)
        self.effects, self.residuals = layout.matrices(self.values)
        # Each item's residual variance is whatever brings its latent response's variance to 1.
        reach = self.effects[: self.items]
        self.to_residuals = np.linalg.inv(reach[:, : self.items] ** 2)
        derived = self.to_residuals @ (1 - (reach @ self.residuals * reach).sum(axis=1))
        self.residuals[range(self.items), range(self.items)] = derived
        is_derived = layout.cells.is_variance & (layout.cells.row < self.items)
        self.values[is_derived] = derived[layout.cells.row[is_derived]]
        self.moments = reach @ self.residuals @ self.effects.T
        self.misfit = target - np.append(reach[:, self.covariates], self.moments[self.pairs])
        self.value = float(weights @ self.misfit**2) / 2

    def _changes(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """What each cell does to the correlations, and to the variances."""
        u = self.effects[: self.items, cells.row]
        v = np.where(cells.is_path, self.moments[:, cells.column], self.effects[: self.items, cells.column])
        v = v / (1 + cells.is_variance)
        one, other = self.pairs
        return u[one] * v[other] + u[other] * v[one], 2 * u * v

    @cached_property
    def jacobian(self) -> np.ndarray:
        cells, items = self.layout.free_cells, np.arange(self.items)
        correlations, variances = self._changes(cells)
        through_residuals, _ = self._changes(Cells(items, items, np.zeros(self.items, bool)))
        correlations -= through_residuals @ self.to_residuals @ variances
        slopes = self.effects[: self.items, None, cells.row] * self.effects[cells.column, self.covariates].T
        by_cell = np.vstack([*(slopes * cells.is_path), correlations])
        return by_cell @ np.eye(len(self.parameters))[self.layout.free_slots]

    @cached_property
    def gradient(self) -> np.ndarray:
        return -(self.weights * self.misfit) @ self.jacobian

    @cached_property
    def information(self) -> np.ndarray:
        return self.jacobian.T * self.weights @ self.jacobian

    @property
    def hessian(self) -> np.ndarray:
        return self.information


def fit_wlsmv(model: Model, sample: Sample) -> OrdinalFit:
    """Fit ordinal indicators given the covariates, in the delta parameterisation."""
    sample.require(model.observed)
    if not sample.complete:
        raise PsychometricsError("WLSMV needs complete rows.")
    items, covariates = list(model.indicators), list(model.covariates)
    (layout,), count = lay_out(model, _conditional_terms(model), [items + covariates])
    pairs = len(items) * (len(items) - 1) // 2
    require_degrees_of_freedom(len(items) * len(covariates) + pairs, count)

    values = sample.values[[sample.names.index(name) for name in items + covariates]]
    moments = ordinal_moments(items, values[: len(items)], values[len(items) :])
    cuts = sum(map(len, moments.thresholds))
    target, gamma = moments.stacked[cuts:], moments.gamma[cuts:, cuts:]
    weights = 1 / np.diag(gamma)

    correlation = np.eye(len(values))
    one, other = np.triu_indices(len(items), 1)
    correlation[one, other] = correlation[other, one] = moments.correlations
    start = np.zeros(count)
    start[layout.free_slots] = starting_values(model, layout, np.zeros(len(values)), correlation)[layout.free]
    evaluate = partial(Discrepancy, layout, (len(items), len(covariates)), target, weights)
    point = minimise(evaluate, evaluate(start))
    require_identified(point.information, partial(name_of_slot, [layout]))

    n, df = sample.n - 1, len(target) - count
    sensitivity = invert(point.information) @ point.jacobian.T * weights
    errors = np.sqrt((sensitivity @ gamma * sensitivity).sum(axis=1) / n)
    chisq = 2 * n * point.value
    scale, shift = _scale_and_shift(weights[:, None] * (gamma - point.jacobian @ sensitivity @ gamma), df)
    baseline_chisq = n * float(weights[-pairs:] @ moments.correlations**2)
    baseline_scale, baseline_shift = _scale_and_shift((weights[:, None] * gamma)[-pairs:, -pairs:], pairs)

    residuals = point.residuals.copy()
    if covariates:
        residuals[point.covariates, point.covariates] = np.cov(values[len(items) :])
    variances = (point.effects @ residuals * point.effects).sum(axis=1)
    parameters = layout.estimates(point.values, errors, variances)
    threshold_errors = iter(np.sqrt(np.diag(moments.gamma) / n).tolist())
    for item, thresholds, variance in zip(items, moments.thresholds, variances.tolist(), strict=False):
        for number, value in enumerate(thresholds.tolist(), 1):
            parameters[f"{item} | t{number}"] = Estimate(value, next(threshold_errors), value / variance**0.5)
    return OrdinalFit(
        n=sample.n,
        admissible=is_admissible(residuals, variances),
        parameters=parameters,
        free_parameters=count + cuts,
        indices=fit_indices(chisq, df, baseline_chisq, pairs, n),
        scaled=fit_indices(scale * chisq + shift, df, baseline_scale * baseline_chisq + baseline_shift, pairs, n),
        scaling_factor=1 / scale,
        shift=shift,
        srmr=float(np.linalg.norm(point.misfit[-pairs:]) / np.sqrt(pairs + len(items))),
    )


def _scale_and_shift(spread: np.ndarray, df: int) -> tuple[float, float]:
    """Match a chi-square's mean and variance, given UΓ (Asparouhov and Muthén, 2010)."""
    if not df:
        return 1.0, 0.0
    scale = float(np.sqrt(df / np.vdot(spread, spread.T)))
    return scale, df - scale * float(np.trace(spread))


def _conditional_terms(model: Model) -> list[Term]:
    """The terms that remain once covariates are given and each latent response has mean 0 and variance 1."""

    def is_item_variance(term: Term) -> bool:
        return term.left == term.right and term.left in model.indicators

    def describes_covariate(term: Term) -> bool:
        return term.operator == COVARIANCE and not {term.left, term.right}.isdisjoint(model.covariates)

    for name in model.observed:
        if name not in model.indicators + model.covariates:
            raise PsychometricsError(f"Under WLSMV {name} must be an indicator or a covariate; write factor ~ {name}.")
    if len(model.indicators) < 2:
        raise PsychometricsError("WLSMV needs at least two indicators.")
    for term in model.written:
        if describes_covariate(term):
            raise PsychometricsError(
                f"WLSMV is conditional on the covariates, so {term.name} cannot be fitted; write factor ~ covariate."
            )
        if term.right == CONSTANT or is_item_variance(term):
            raise PsychometricsError(f"Under WLSMV {term.name} is not a parameter; leave it out of the model.")
    kept = (term for term in model.terms if term.right != CONSTANT and not describes_covariate(term))
    return [term._replace(value=0.0) if is_item_variance(term) else term for term in kept]
