"""Fit indices from a model's chi-square and its baseline's."""

import math
from dataclasses import dataclass

from scipy.special import chdtrc, chndtrinc


@dataclass(frozen=True, slots=True)
class FitIndices:
    chisq: float
    df: int
    p: float | None  # None for a model with no degrees of freedom
    baseline_chisq: float
    baseline_df: int
    cfi: float
    tli: float
    rmsea: float
    rmsea_low: float  # a 90% interval
    rmsea_high: float


@dataclass(frozen=True, slots=True)
class Difference:
    chisq: float
    df: int
    p: float


def fit_indices(chisq: float, df: int, baseline_chisq: float, baseline_df: int, n: float) -> FitIndices:
    """`n` is the number of rows over the number of groups."""
    chisq = max(chisq, 0.0)
    excess = max(chisq - df, 0)
    worst = max(excess, baseline_chisq - baseline_df)
    baseline_ratio = baseline_chisq / baseline_df if baseline_df else 1

    def rmsea(noncentrality: float) -> float:
        return math.sqrt(noncentrality / (n * df)) if df else 0.0

    def noncentrality_at(probability: float) -> float:
        return float(chndtrinc(chisq, df, probability)) if df and 1 - chdtrc(df, chisq) > probability else 0.0

    return FitIndices(
        chisq=chisq,
        df=df,
        p=float(chdtrc(df, chisq)) if df else None,
        baseline_chisq=baseline_chisq,
        baseline_df=baseline_df,
        cfi=1 - excess / worst if df and worst else 1.0,
        tli=(baseline_ratio - chisq / df) / (baseline_ratio - 1) if df and baseline_ratio != 1 else 1.0,
        rmsea=rmsea(excess),
        rmsea_low=rmsea(noncentrality_at(0.95)),
        rmsea_high=rmsea(noncentrality_at(0.05)),
    )
