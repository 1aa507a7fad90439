"""The exploratory model: backward elimination of candidates from beside the main model's terms."""

from dataclasses import dataclass

from predictions.prognosis.arrays import Floats
from predictions.prognosis.design import INTERCEPT
from predictions.prognosis.development import Coefficient, Model, estimate
from predictions.prognosis.study import Study

# At one degree of freedom, this keeps what Akaike's criterion would.
RETENTION_P = 0.157


@dataclass(frozen=True, slots=True)
class Removal:
    name: str
    p: float


@dataclass(frozen=True, slots=True)
class Exploration:
    unadjusted: dict[str, Coefficient]
    removed: list[Removal]
    kept: list[str]
    coefficients: dict[str, Coefficient]


def explore(study: Study, tables: Floats, main: Model) -> Exploration:
    kept = list(study.plan.explore)
    removed: list[Removal] = []
    while True:
        model = estimate(study, tables, [*main.columns, *kept], main.choices, model=main.fits.model)
        p = {name: model.p_value(name) for name in kept}
        if all(value <= RETENTION_P for value in p.values()):
            return Exploration(unadjusted(study, tables, main.fits.model), removed, kept, model.coefficients())
        weakest = max(kept, key=p.__getitem__)
        removed.append(Removal(weakest, p[weakest]))
        kept.remove(weakest)


def unadjusted(study: Study, tables: Floats, model: str) -> dict[str, Coefficient]:
    """Each column alone and linear, with one effect for each site."""
    return {
        term: coefficient
        for name in study.variables
        for term, coefficient in estimate(study, tables, [name], {}, model=model, by_arm=False).coefficients().items()
        if term != INTERCEPT
    }
