"""Developing a model: choosing its forms, fitting it to each table, and pooling the fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, stdtr, stdtrit

from predictions.prognosis.arrays import Floats, existing
from predictions.prognosis.design import Design, build_design
from predictions.prognosis.errors import NoConvergenceError
from predictions.prognosis.fitting import Fits, fit
from predictions.prognosis.forms import Form
from predictions.prognosis.polynomials import Choice, FormChooser
from predictions.prognosis.rubin import Pooled, pool
from predictions.prognosis.study import MODELS, Study, require_both_outcomes


@dataclass(frozen=True, slots=True)
class Coefficient:
    estimate: float
    se: float
    ci_low: float
    ci_high: float
    p: float | None
    odds_ratio: float | None


@dataclass(frozen=True, slots=True)
class Model:
    """`abandoned` lists the kinds of model that were tried first and did not converge."""

    columns: Sequence[str]
    choices: Mapping[str, Choice]
    design: Design
    fits: Fits
    pooled: Pooled
    abandoned: Sequence[str]

    @property
    def forms(self) -> dict[str, Form]:
        return {name: choice.form for name, choice in self.choices.items()}

    @property
    def linear(self) -> Floats:
        """The linear predictor of the fixed effects on each of its own tables."""
        return self.pooled.estimate @ self.design.values

    def apply(self, study: Study, tables: Floats) -> Floats:
        return self.pooled.estimate @ build_design(study, tables, self.columns, self.forms).values

    def coefficients(self) -> dict[str, Coefficient]:
        """Wald tests and intervals: normal for one table, and t with Rubin's degrees of freedom for several."""
        estimate, se, freedom = self.pooled.estimate, self.pooled.se, self.pooled.degrees_of_freedom
        margin = stdtrit(freedom, 0.975) * se
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            p, odds_ratio = 2 * stdtr(freedom, -np.abs(estimate / se)), np.exp(estimate)
        rows = np.column_stack([estimate, se, margin, p, odds_ratio]).tolist()
        return {
            name: Coefficient(value, error, value - half, value + half, existing(chance), existing(ratio))
            for name, (value, error, half, chance, ratio) in zip(self.design.names, rows, strict=True)
        }

    def p_value(self, column: str) -> float:
        """The Wald test of a column: a joint chi-square if it has several terms."""
        places = [place for place, owner in enumerate(self.design.owners) if owner == column]
        if len(places) == 1:
            p = self.coefficients()[self.design.names[places[0]]].p
            return 1.0 if p is None else p
        estimate = self.pooled.estimate[places]
        precision = np.linalg.pinv(self.pooled.covariance[np.ix_(places, places)])
        return float(chdtrc(len(places), estimate @ precision @ estimate))


def develop(
    study: Study, tables: Floats, scaled: dict[str, Form], *, model: str | None, tolerance: float = 1e-6
) -> Model:
    """The main model. With no `model` named, each kind is tried in the protocol's order."""
    require_both_outcomes(study.plan.outcome, study.outcome)
    choices = FormChooser(study, tables, scaled).choose()
    return estimate(study, tables, study.plan.main, choices, model=model, tolerance=tolerance)


def estimate(
    study: Study,
    tables: Floats,
    columns: Sequence[str],
    choices: Mapping[str, Choice],
    *,
    model: str | None,
    by_arm: bool = True,
    tolerance: float = 1e-6,
) -> Model:
    """A model of these columns, in forms already chosen. `by_arm=False` gives a site one effect despite an arm."""
    design = build_design(study, tables, columns, {name: choice.form for name, choice in choices.items()})
    edges = study.edges
    if not by_arm:
        edges[1::2] = edges[2::2]
    arms = 2 if by_arm and study.plan.arm else 1
    kinds = ["ordinary"] if len(study.sites) == 1 else [model] if model else list(MODELS)
    abandoned: list[str] = []
    while True:
        try:
            fits = fit(kinds[0], design, study.outcome, edges, arms=arms, tolerance=tolerance)
        except NoConvergenceError:
            abandoned.append(kinds.pop(0))
            if not kinds:
                raise
        else:
            return Model(columns, choices, design, fits, pool(fits.estimates, fits.covariances), abandoned)
