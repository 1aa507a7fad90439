"""The analyses that a refit runs beside its main one: the sensitivity analyses and the exploratory model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from predictions.predictors import EXPLORATORY
from predictions.prognosis.study import Plan
from predictions.relapse.cohort import STRICT_OUTCOME, usable
from predictions.timeline import Table

# An exploratory predictor that is mostly missing would be mostly invented by imputation.
LEAST_RECORDED_SHARE = 0.5


@dataclass(frozen=True, slots=True)
class Variation:
    kind: str
    plan: Plan


def variations_of(plan: Plan, rows: Table, sites: Mapping[str, Mapping[str, Any]]) -> list[Variation]:
    """`sites` says of each whether the administrator chose to omit it, and how its risk of bias was judged."""
    plan = replace(plan, bootstraps=0)
    variations = []
    candidates = [name for name in usable(rows, EXPLORATORY) if np.isfinite(rows[name]).mean() >= LEAST_RECORDED_SHARE]
    if candidates:
        variations.append(Variation("exploratory", replace(plan, explore=candidates)))
    if any(np.isnan(rows[name]).any() for name in plan.main):
        variations.append(Variation("complete_cases", replace(plan, imputations=0)))
    variations.append(Variation("strict_window", replace(plan, outcome=STRICT_OUTCOME)))

    present = np.unique(rows[plan.site]).tolist()
    chosen = [code for code in present if sites[code]["omit"]]
    for omitted in [[code] for code in chosen] + ([chosen] if len(chosen) > 1 else []):
        if len(omitted) < len(present):
            variations.append(Variation("without_sites", replace(plan, omit_sites=omitted)))
    doubted = [code for code in present if sites[code]["bias"]["overall"] != "low"]
    if 0 < len(doubted) < len(present):
        variations.append(Variation("low_bias", replace(plan, omit_sites=doubted)))
    return variations
