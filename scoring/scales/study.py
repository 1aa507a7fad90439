"""The paper's analysis of one instrument, as plain data. A part that cannot be done gives its reason instead."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from registry.instruments import INSTRUMENTS, Instrument, Scale
from scoring.psychometrics import mokken
from scoring.psychometrics.efa import explore, parallel_analysis
from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.sem import Sample, fit_ml, parse_model
from scoring.psychometrics.strength import MEDIUM, STRONG, WEAK
from scoring.scales import hads
from scoring.scales.cohort import FEWEST_PATIENTS, FULL_FORM, SHORT_FORM, Cohort, item_sets

Result = dict[str, Any]
Summariser = Callable[[tuple[str, ...]], Result]

# A cluster of two items is a pair, not a scale.
FEWEST_ITEMS = 3


def study(cohort: Cohort, *, seed: int) -> Result:
    instrument = INSTRUMENTS[cohort.instrument]
    return {
        "patients": cohort.patients,
        "structure": _attempt(_structure, instrument, cohort, seed),
        "scores": {key: _attempt(_score, instrument, scale, cohort) for key, scale in instrument.scales.items()},
    }


def supported_scales(selections: Sequence[Result], dimensions: int) -> Result:
    """The lower bound whose selection best shows the structure (Hemker, Sijtsma and Molenaar, 1995).

    Any scale falls to pieces at a high enough bound. So a split counts only if it keeps two thirds of the items and
    factor analysis finds as many dimensions. Of equal splits the strong one is taken, or else the first.
    """
    found = {each["lower_bound"]: clusters(each) for each in selections if each["lower_bound"] >= WEAK}
    n_items = len(selections[0]["scale_of"])
    splits = {
        bound: scales
        for bound, scales in found.items()
        if 1 < len(scales) <= dimensions and 3 * sum(len(scale["items"]) for scale in scales) >= 2 * n_items
    }
    bound = max(splits, key=lambda bound: (len(splits[bound]), bound == STRONG), default=WEAK)
    return {"lower_bound": bound, "scales": found[bound]}


def clusters(selection: Result) -> list[Result]:
    scales = [
        {"items": [item for item, scale in selection["scale_of"].items() if scale == number], "h": h}
        for number, h in enumerate(selection["h"], start=1)
    ]
    return [scale for scale in scales if len(scale["items"]) >= FEWEST_ITEMS]


def _attempt(part: Callable[..., Result], *arguments: Any) -> Result:
    try:
        return part(*arguments)
    except PsychometricsError as refusal:
        return {"problem": str(refusal)}


def _prepare(instrument: Instrument, answers: np.ndarray, items: tuple[str, ...]) -> mokken.Prepared:
    if len(answers) < FEWEST_PATIENTS:
        raise PsychometricsError(
            f"It needs {FEWEST_PATIENTS} patients who answered enough of the items, and has {len(answers)}."
        )
    table, first = instrument.select(answers, items), instrument.item(items[0])
    table[~np.isfinite(table)] = np.nan
    return mokken.prepare(table, items, missing="two-way", score_range=(int(first.minimum), int(first.maximum)))


def _score(instrument: Instrument, scale: Scale, cohort: Cohort) -> Result:
    answers = cohort.samples[scale.key]
    prepared = _prepare(instrument, answers, scale.items)
    analysis = mokken.analyse(prepared.scores, lower_bounds=())
    if analysis.reliability.lambda2 is None:
        raise PsychometricsError("Every patient has the same total.")
    totals = instrument.score_items(answers, scale)[0].astype(int)
    shares = np.bincount(totals, minlength=int(scale.maximum) + 1) / len(totals)
    error = totals.std(ddof=1) * np.sqrt(np.clip(1 - analysis.reliability.lambda2, 0, 1))
    expected = analysis.curves.expected_total + prepared.scores.shift * len(scale.items)
    local_error = np.interp(np.arange(len(shares)), np.maximum.accumulate(expected), analysis.curves.csem)
    return analysis.as_dict() | {
        "n_imputed": len(prepared.imputed),
        "shift": prepared.scores.shift,
        "mean": totals.mean(),
        "sd": totals.std(ddof=1),
        "shares": shares,
        "error": error,
        "local_error": local_error,
        # The smoothed error runs low on short scales and vanishes at their ends, so the overall one is its floor.
        "chart_error": np.maximum(local_error, error),
        "percentiles": np.clip(np.floor(100 * (shares.cumsum() - shares / 2) + 0.5), 1, 99).astype(int),
    }


def _structure(instrument: Instrument, cohort: Cohort, seed: int) -> Result:
    samples = cohort.samples
    is_short = len(samples[FULL_FORM]) < FEWEST_PATIENTS <= len(samples.get(SHORT_FORM, ()))
    form = SHORT_FORM if is_short else FULL_FORM
    items = item_sets(instrument)[form]
    prepared = _prepare(instrument, samples[form], items)
    scores = prepared.scores
    whole = mokken.analyse(scores, lower_bounds=mokken.ALL_LOWER_BOUNDS).as_dict()
    summarise: Summariser = cache(lambda chosen: _summary(scores.select(chosen)))

    @cache
    def sample() -> Sample:
        return Sample.of(dict(zip(items, scores.values, strict=True)), items)

    ranked: Sequence[hads.Structure] = [hads.Structure("One factor", (hads.Factor("total", items),))]
    unranked: Sequence[hads.Structure] = []
    if instrument.key == "hads":
        ranked = hads.SHORT_FORM_MODELS if is_short else hads.MODELS
        unranked = [] if is_short else [hads.CACI_WITHOUT_D5, *hads.SHORT_FORM_MODELS]
    models: list[Result] = [
        {
            "name": model.name,
            "ranked": model in ranked,
            "paper_fit": model.paper_fit,
            "cfa": _attempt(lambda model: _confirm(model, sample()), model),
            "scales": [{"name": each.name, "paper_h": each.paper_h} | summarise(each.items) for each in model.factors],
        }
        for model in (*ranked, *unranked)
    ]
    contenders = [model for model in models if model["ranked"] and model["cfa"].get("admissible")]
    best = min(contenders, key=lambda model: model["cfa"]["bic"], default=None)
    factors = _attempt(lambda: _explore(sample(), max(len(model.factors) for model in ranked), seed))
    dimensions = max(factors.get("parallel", 1), len(best["scales"]) if best else 1)
    return {
        "n": scores.n,
        "n_imputed": len(prepared.imputed),
        "is_short_form": is_short,
        **{key: whole[key] for key in ("scale", "items", "aisp", "probably_reversed")},
        "factors": factors,
        "models": models,
        "best_model": best and best["name"],
        "supported": supported_scales(whole["aisp"], dimensions),
        "selected": [
            {"lower_bound": selection["lower_bound"]} | summarise(tuple(scale["items"]))
            for selection in whole["aisp"]
            if selection["lower_bound"] in (WEAK, MEDIUM, STRONG)
            for scale in clusters(selection)
        ],
        "short_scales_correlation": _short_scales_correlation(scores) if instrument.key == "hads" else None,
    }


def _summary(scores: mokken.Scores) -> Result:
    """A set of items as a Mokken scale, in a line."""
    result = mokken.analyse(scores, lower_bounds=()).as_dict()
    ordering = result["iio"]
    return {
        **result["scale"],
        "item_h": {item: values["h"] for item, values in result["items"].items()},
        "crit": max(values["crit"] for values in result["monotonicity"].values()),
        "ht": ordering["ht"],
        "conflicts": sum(values["conflicts"] for values in ordering["items"].values()) // 2,
        "reliability": result["reliability"],
    }


def _confirm(model: hads.Structure, sample: Sample) -> Result:
    used = [item for item in sample.names if any(item in factor.items for factor in model.factors)]
    fit = fit_ml(parse_model(model.syntax), sample if len(used) == len(sample.names) else sample.select(used))
    estimates = fit.parameters
    return fit.summary()["fit"] | {
        "admissible": fit.admissible,
        "loadings": [
            {item: estimates[f"f{number} =~ {item}"].std for item in factor.items}
            for number, factor in enumerate(model.factors)
        ],
        "correlations": [
            [one, other, estimates[f"f{one} ~~ f{other}"].std]
            for one, other in combinations(range(len(model.factors)), 2)
        ],
    }


def _explore(sample: Sample, published: int, seed: int) -> Result:
    scree = parallel_analysis(sample, seed=seed)

    def pattern() -> Result:
        found = explore(sample, factors=max(published, scree.factors), method="paf", rotation="oblimin", seed=seed)
        common = found.loadings @ found.factor_correlations @ found.loadings.T
        shares = np.linalg.eigvalsh(common)[::-1][: found.loadings.shape[1]] / len(common)
        return found.as_dict() | {"shares": shares}

    return {
        "eigenvalues": scree.eigenvalues,
        "thresholds": scree.thresholds,
        "parallel": scree.factors,
        "kaiser": int((scree.eigenvalues > 1).sum()),
        "pattern": _attempt(pattern),
    }


def _short_scales_correlation(scores: mokken.Scores) -> float:
    totals = [scores.select(items).totals for items in (hads.SHORT_ANXIETY, hads.SHORT_DEPRESSION)]
    return float(np.corrcoef(totals)[0, 1])
