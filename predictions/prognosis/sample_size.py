"""The smallest sample for developing a model of a binary outcome (Riley et al., 2019)."""

import math
from dataclasses import dataclass

from predictions.prognosis.errors import PrognosisError

# Both the optimism allowed in Nagelkerke's R² and the margin of error allowed in the overall risk.
MARGIN = 0.05


@dataclass(frozen=True, slots=True)
class SampleSize:
    n: int
    events: int
    events_per_parameter: float
    cox_snell: float
    max_cox_snell: float
    nagelkerke: float
    criteria: dict[str, int]


def required_sample(
    *,
    parameters: int,
    prevalence: float,
    cox_snell: float | None = None,
    nagelkerke: float | None = None,
    shrinkage: float = 0.9,
) -> SampleSize:
    """The largest of the three criteria, for an expected R² given on either scale."""
    for name, share in (("prevalence", prevalence), ("shrinkage", shrinkage)):
        if not 0 < share < 1:
            raise PrognosisError(f"The {name} must lie between 0 and 1, not {share:g}.")
    if not parameters >= 1:
        raise PrognosisError(f"The number of parameters must be at least 1, not {parameters}.")
    ceiling = -math.expm1(2 * (prevalence * math.log(prevalence) + (1 - prevalence) * math.log1p(-prevalence)))
    if cox_snell is not None and nagelkerke is None:
        explained, given = cox_snell, f"Cox-Snell R² (cox-snell {cox_snell:g})"
    elif nagelkerke is not None and cox_snell is None:
        explained, given = nagelkerke * ceiling, f"Cox-Snell R² that follows from nagelkerke {nagelkerke:g}"
    else:
        raise PrognosisError("Give the expected R² once: as cox-snell or as nagelkerke.")
    if not 0 < explained < min(shrinkage, ceiling):
        raise PrognosisError(
            f"The {given} must be positive and below both the shrinkage ({shrinkage:g}) "
            f"and the most that this prevalence allows ({ceiling:.4g})."
        )

    def size(target: float) -> int:
        return math.ceil(parameters / ((target - 1) * math.log1p(-explained / target)))

    try:
        criteria = {
            "shrinkage": size(shrinkage),
            "optimism": size(explained / (explained + MARGIN * ceiling)),
            "overall_risk": math.ceil((1.96 / MARGIN) ** 2 * prevalence * (1 - prevalence)),
        }
    except ArithmeticError:
        raise PrognosisError(f"The {given} is too small for so many parameters: no sample would do.") from None
    n = max(criteria.values())
    return SampleSize(
        n=n,
        events=math.ceil(round(n * prevalence, 9)),
        events_per_parameter=n * prevalence / parameters,
        cox_snell=explained,
        max_cox_snell=ceiling,
        nagelkerke=explained / ceiling if nagelkerke is None else nagelkerke,
        criteria=criteria,
    )


def protocol_sample(parameters: int) -> SampleSize:
    """With the rate of relapse and the fit that the PREDICTR protocol expects."""
    return required_sample(parameters=parameters, prevalence=0.2, cox_snell=0.0945)
