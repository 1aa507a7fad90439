"""The result of `moodbase analyse prognosis`, as tables for a terminal."""

from collections.abc import Iterator
from typing import Any

MODEL_NAMES = {
    "multilevel": "Multilevel logistic regression",
    "gee": "Exchangeable GEE",
    "robust": "Logistic regression with errors clustered by site",
    "ordinary": "Ordinary logistic regression",
}
COEFFICIENT = {"estimate": "estimate", "se": "SE", "ci_low": "95% from", "ci_high": "to", "odds_ratio": "odds ratio"}
MEASURES = {"c": "C", "citl": "in the large", "slope": "slope", "oe": "O/E", "brier": "Brier"}
ACCURACY = {"flagged": "flagged", "sensitivity": "sensitivity", "specificity": "specificity", "ppv": "PPV"}
BENEFIT = {"npv": "NPV", "net_benefit": "net benefit", "net_benefit_all": "flagging all"}
POOLED = {"estimate": "estimate", "ci_low": "95% from", "ci_high": "to", "pi_low": "new site from", "pi_high": "to"}
TERM = COEFFICIENT | {"p": "p"}


def describe(result: dict[str, Any]) -> str:
    return "\n\n".join([*_model(result), *_validation(result), *(f"Warning: {text}" for text in result["warnings"])])


def _model(result: dict[str, Any]) -> Iterator[str]:
    yield (
        f"{MODEL_NAMES[result['model']]}. Patients: {result['n']:,}; events: {result['events']:,}; "
        f"sites: {result['n_sites']}; rows left out: {result['n_dropped']:,}."
    )
    if imputation := result["imputation"]:
        gaps = ", ".join(f"{name} {count:,}" for name, count in imputation["missing"].items())
        yield f"{imputation['m']} imputations: {imputation['percent_incomplete']:.1f}% of rows have gaps ({gaps})."
    if result["nonlinear"]:
        tests = {"p_nonlinear": "p, nonlinear", "p_second_degree": "p, second degree"}
        columns = {key: key for key in ("form", "powers", "shift", "scale")} | tests
        yield _table("Fractional polynomials of (x + shift) / scale", result["nonlinear"], columns)
    yield _table("Coefficients", result["coefficients"], TERM)
    if "random" in result:
        parts = (f"{key.replace('_', ' ')} {_cell(value)}" for key, value in result["random"].items())
        yield f"Site effects: {', '.join(parts)}."
    if "working_correlation" in result:
        yield f"Working correlation: {result['working_correlation']:.4f}."
    if exploration := result["explore"]:
        yield _table("Each column alone", exploration["unadjusted"], TERM)
        removed = ", ".join(f"{step['name']} (p = {step['p']:.3f})" for step in exploration["removed"]) or "nothing"
        yield _table(f"Backward elimination removed {removed}", exploration["coefficients"], TERM)


def _validation(result: dict[str, Any]) -> Iterator[str]:
    measures = {"apparent": result["apparent"]}
    if "apparent_with_site" in result:
        measures["with site effects"] = result["apparent_with_site"]
    if correction := result["bootstrap"]:
        measures |= {"optimism": correction["optimism"], "adjusted": correction["adjusted"]}
    yield _table("Performance", measures, MEASURES)
    tenths = {str(place): group for place, group in enumerate(result["calibration"]["tenths"], start=1)}
    yield _table("Calibration by tenth of risk", tenths, {key: key for key in ("n", "predicted", "observed")})
    if result["thresholds"]:
        yield _table("Flagging at each threshold", result["thresholds"], ACCURACY | BENEFIT)
    if validation := result["iecv"]:
        if validation["sites"]:
            yield _table("Each site left out", validation["sites"], {"n": "n", "events": "events"} | MEASURES)
        if validation["skipped"]:
            yield f"Not validated (too few of an outcome, or no fit without them): {', '.join(validation['skipped'])}."
        if validation["pooled"]:
            pooled = {MEASURES[key]: summary or {} for key, summary in validation["pooled"].items()}
            yield _table("Pooled over sites", pooled, POOLED | {"i2": "I² (%)"})
    if correction:
        final = {term: {"value": f"{value:.6g}"} for term, value in result["final_model"]["coefficients"].items()}
        title = f"Final model: shrunk by {correction['shrinkage']:.3f}, from {correction['replicates']} replicates"
        yield _table(title, final, {"value": "coefficient"})


def _table(title: str, rows: dict[str, dict[str, Any]], columns: dict[str, str]) -> str:
    from tabulate import tabulate

    cells = [[name, *(_cell(row.get(key)) for key in columns)] for name, row in rows.items()]
    alignment = ["left", *["right"] * len(columns)]
    return f"{title}\n{tabulate(cells, ['', *columns.values()], disable_numparse=True, colalign=alignment)}"


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(f"{number:g}" for number in value)
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or 5e-4 <= abs(value) < 1e6 else f"{value:.1e}"
    return "-" if value is None else str(value)
