"""The whole analysis of one set of items, and its form as plain data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from scoring.psychometrics.mokken.curves import Curves, smooth_curves
from scoring.psychometrics.mokken.monotonicity import Monotonicity, check_monotonicity
from scoring.psychometrics.mokken.ordering import Ordering, check_ordering
from scoring.psychometrics.mokken.restscores import Violations
from scoring.psychometrics.mokken.scalability import Coefficients, Scalability, associate, scalability
from scoring.psychometrics.mokken.scores import Scores, default_min_size
from scoring.psychometrics.mokken.selection import Selection, select_items
from scoring.psychometrics.reliability import Reliability, estimate_reliability

DEFAULT_LOWER_BOUNDS = (0.0, 0.3, 0.4, 0.5)


@dataclass(frozen=True)
class Analysis:
    scores: Scores
    min_size: int
    scalability: Scalability
    selections: tuple[Selection, ...]
    monotonicity: tuple[Monotonicity, ...]
    # Two items leave no rest score to order them by.
    ordering: Ordering | None
    reliability: Reliability
    curves: Curves

    @property
    def probably_reversed(self) -> list[str]:
        """Items that correlate negatively with the total of the others."""
        return [item for item, h in zip(self.scores.items, self.scalability.items.h, strict=True) if h < 0]

    def as_dict(self) -> dict[str, Any]:
        """Plain data for JSON, keyed by item name. It holds no person's scores."""
        scores, items, curves = self.scores, self.scores.items, self.curves
        means = (scores.sums / scores.n + scores.shift).tolist()
        return {
            "n": scores.n,
            "min_size": self.min_size,
            "scale": _coefficient(self.scalability.scale),
            "items": {
                item: {"mean": means[i], **_coefficient(self.scalability.items, i)} for i, item in enumerate(items)
            },
            "pairs": {
                item: {items[j]: _coefficient(self.scalability.pairs, i, j) for j in range(i + 1, len(items))}
                for i, item in enumerate(items[:-1])
            },
            "probably_reversed": self.probably_reversed,
            "aisp": [
                {
                    "lower_bound": selection.lower_bound,
                    "scale_of": dict(zip(items, selection.scale_of.tolist(), strict=True)),
                    "h": list(selection.h),
                }
                for selection in self.selections
            ],
            "monotonicity": {
                item: {
                    "group_sizes": check.group_sizes.tolist(),
                    "group_upper": check.group_upper.tolist(),
                    "group_means": check.group_means.tolist(),
                    "step_proportions": check.step_proportions.tolist(),
                    **self._violations(i, check.violations, "max_z"),
                }
                for i, (item, check) in enumerate(zip(items, self.monotonicity, strict=True))
            },
            "iio": self._ordering(self.ordering) if self.ordering else None,
            "reliability": asdict(self.reliability),
            "curves": {
                "bandwidth": curves.bandwidth,
                "theta": curves.theta.tolist(),
                "items": {
                    item: {"expected": curves.expected[i].tolist(), "se": curves.se[i].tolist()}
                    for i, item in enumerate(items)
                },
                "expected_total": curves.expected_total.tolist(),
                "csem": curves.csem.tolist(),
            },
        }

    def _ordering(self, ordering: Ordering) -> dict[str, Any]:
        items = self.scores.items
        return {
            "order": [items[i] for i in ordering.order],
            "ht": ordering.ht,
            "removed": [items[i] for i in ordering.removed],
            "ht_selected": ordering.ht_selected,
            "items": {
                items[i]: {**self._violations(i, violations, "max_statistic"), "conflicts": int(ordering.conflicts[i])}
                for i, violations in enumerate(ordering.violations)
            },
        }

    def _violations(self, item: int, violations: Violations, statistic: str) -> dict[str, float]:
        return {
            "active": violations.active,
            "violations": violations.count,
            "max_violation": violations.largest,
            "sum_violations": violations.total,
            statistic: violations.max_statistic,
            "significant": violations.significant,
            "crit": violations.crit(self.scalability.items.h[item]),
        }


def analyse(
    scores: Scores, *, lower_bounds: Sequence[float] = DEFAULT_LOWER_BOUNDS, min_size: int | None = None
) -> Analysis:
    min_size = min_size or default_min_size(scores.n)
    association = associate(scores)
    return Analysis(
        scores=scores,
        min_size=min_size,
        scalability=scalability(scores, association),
        selections=select_items(association, lower_bounds),
        monotonicity=check_monotonicity(scores, min_size),
        ordering=check_ordering(scores, association, min_size) if len(scores.items) > 2 else None,
        reliability=estimate_reliability(association.covariance, association.passes[:, 1:, :, 1:], scores.n),
        curves=smooth_curves(scores),
    )


def _coefficient(coefficients: Coefficients, *index: int) -> dict[str, float]:
    return {"h": float(coefficients.h[index]), "se": float(coefficients.se[index]), "z": float(coefficients.z[index])}
