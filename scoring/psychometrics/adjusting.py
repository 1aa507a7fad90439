"""Build a questionnaire's adjusted scores from a MIMIC model and its baseline, and describe them on the cohort."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoring.psychometrics.adjusted_scale import AdjustedScale, ItemWeights
from scoring.psychometrics.equating import equate
from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.sem import Fit, Model, Sample, Table, fit_ml

MAX_ANSWER = 100


@dataclass(frozen=True, eq=False)
class Adjustment:
    scale: AdjustedScale
    fit: Fit
    baseline: Fit
    answers: np.ndarray  # the rows used, by items
    scores: dict[str, np.ndarray]  # a value for each of those rows

    @property
    def admissible(self) -> bool:
        return self.fit.admissible and self.baseline.admissible


def adjust_table(model: Model, baseline: Model, table: Table) -> tuple[Adjustment, np.ndarray]:
    """Fit both models to the rows complete on the MIMIC model's variables; also say which rows those are."""
    if len(model.factors) != 1 or len(baseline.factors) != 1:
        raise PsychometricsError("The model and its baseline must each have exactly one factor.")
    if odd := set(model.indicators) ^ set(baseline.indicators) | set(baseline.observed) - set(model.observed):
        raise PsychometricsError(f"The model and its baseline must share their items, but differ in {', '.join(odd)}.")
    sample = Sample.of(table, list(dict.fromkeys(model.indicators + model.observed)))
    return adjust(fit_ml(model, sample), fit_ml(baseline, sample.select(baseline.observed))), sample.rows


def adjust(fit: Fit, baseline: Fit) -> Adjustment:
    """Both fits are to the same complete rows, and the first one's sample begins with the items in their order."""
    (sample,) = fit.samples.values()
    items = fit.model.indicators
    values = sample.values.T
    answers = values[:, : len(items)]
    unfit = (answers != answers.round()) | (answers < 0) | (answers > MAX_ANSWER)
    if unfit.any():
        row, column = np.argwhere(unfit)[0]
        raise PsychometricsError(
            f"Answers must be whole numbers from 0 to {MAX_ANSWER}, but {items[column]} has {answers[row, column]:g}."
        )

    weights = ItemWeights(_loadings(fit, items), _loadings(baseline, items))
    scoring = fit.scoring(fit.model.factors[0])
    factor, _ = scoring.score(values)
    scoring = replace(scoring, means=np.append(scoring.means[:-1], scoring.means[-1] - factor.mean()))
    factor -= factor.mean()
    total = answers.sum(axis=1)
    weighted, downweighted = weights.score(answers)
    scores = {"total": total, "factor": factor, "weighted": weighted, "downweighted": downweighted}
    scores["overlap"] = total - downweighted

    transforms = {name: equate(scores[name], total) for name in ("factor", "weighted")}
    for name, transform in transforms.items():
        scores[f"{name}_transformed"] = transform(scores[name])
        scores[f"{name}_rounded"] = transform.rounded(scores[f"{name}_transformed"])
    scale = AdjustedScale(items, sample.names[len(items) :], weights, scoring, *transforms.values())
    return Adjustment(scale, fit, baseline, answers, scores)


def _loadings(fit: Fit, items: tuple[str, ...]) -> np.ndarray:
    loadings = np.array([fit.parameters[f"{fit.model.factors[0]} =~ {item}"].std for item in items], dtype=float)
    if np.isnan(loadings).any():
        raise PsychometricsError("The factor's variance is negative: the items do not measure one thing in these data.")
    if loadings.sum() <= 0:
        raise PsychometricsError(f"The factor runs against the total. Is {fit.model.indicators[0]} scored in reverse?")
    if not loadings.all():
        raise PsychometricsError(f"The loading of {items[np.abs(loadings).argmin()]} is 0, so it cannot be weighted.")
    return loadings


def distribution(scores: np.ndarray) -> dict[str, float]:
    quantiles = zip(
        ("min", "q1", "median", "q3", "max"), np.quantile(scores, np.linspace(0, 1, 5)).tolist(), strict=True
    )
    return {"mean": float(scores.mean()), "sd": float(scores.std(ddof=1)), **dict(quantiles)}


def movement(before: np.ndarray, after: np.ndarray, cutoff: int) -> dict[str, int]:
    """How whole scores differ, and how many cross the screening cut-off."""
    counted = {
        "positive": after >= cutoff,
        "unchanged": after == before,
        "moved_2_or_more": np.abs(after - before) >= 2,
        "fell": (before >= cutoff) & (after < cutoff),
        "rose": (before < cutoff) & (after >= cutoff),
        "all_zero_above_zero": (before == 0) & (after > 0),
    }
    return {name: int(mask.sum()) for name, mask in counted.items()}


def screening_accuracy(short: np.ndarray, total: np.ndarray, short_cutoff: int, cutoff: int) -> dict[str, Any]:
    """A short form as a test for a positive total. A proportion of nobody is None."""

    def share(part: float, whole: float) -> float | None:
        return float(part / whole) if whole else None

    size = max(int(short.max()), short_cutoff) + 2
    cases, others = (np.bincount(short[mask].astype(int), minlength=size) for mask in (total >= cutoff, total < cutoff))
    hits, false_alarms = (np.cumsum(counts[::-1])[::-1].tolist() for counts in (cases, others))
    true_positive, false_positive = hits[short_cutoff], false_alarms[short_cutoff]
    false_negative, true_negative = hits[0] - true_positive, false_alarms[0] - false_positive
    return {
        "true_positive": true_positive,
        "false_positive": false_positive,
        "false_negative": false_negative,
        "true_negative": true_negative,
        "sensitivity": share(true_positive, hits[0]),
        "specificity": share(true_negative, false_alarms[0]),
        "ppv": share(true_positive, true_positive + false_positive),
        "npv": share(true_negative, true_negative + false_negative),
        "auc": share(others @ (hits - cases / 2), hits[0] * false_alarms[0]),
        "correlation": float(np.corrcoef(short, total)[0, 1]) if np.ptp(short) else None,
        "roc": [
            {
                "cutoff": at,
                "sensitivity": share(hit, hits[0]),
                "specificity": share(false_alarms[0] - no, false_alarms[0]),
            }
            for at, (hit, no) in enumerate(zip(hits, false_alarms, strict=True))
        ],
    }
