"""`moodbase analyse sem`: fit a structural equation model."""

import argparse
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tabulate import tabulate

from exchange.files.numbers import parse_number
from moodbase.analyse.options import names
from moodbase.analyse.reading import read_data
from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.sem import Model, Sample, difference_test, fit_ml, fit_wlsmv, parse_model

SCORED_ROWS = 20
SHOWN_INDICES = 10
MEASURES = {
    "chisq": "Chi-square",
    "df": "Degrees of freedom",
    "p": "p",
    "scaling_factor": "Scaling factor",
    "shift": "Shift",
    "cfi": "CFI",
    "tli": "TLI",
    "rmsea": "RMSEA",
    "rmsea_low": "RMSEA, 90% from",
    "rmsea_high": "RMSEA, 90% to",
    "srmr": "SRMR",
    "loglik": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "free_parameters": "Free parameters",
}
INADMISSIBLE = "The solution is not admissible: it implies a negative variance or a correlation beyond 1."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help="a table with a header; an empty cell is missing")
    parser.add_argument("--model", required=True, metavar="FILE", help="the model, in lavaan's notation")
    parser.add_argument("--estimator", type=str.upper, choices=["ML", "MLR", "WLSMV"], default="ML")
    parser.add_argument("--missing", type=str.lower, choices=["listwise", "fiml"], default="listwise")
    parser.add_argument("--group", metavar="COLUMN", help="fit each value of this column")
    parser.add_argument("--equal", type=names, default=[], help="loadings, intercepts or both: equal across groups")
    parser.add_argument("--against", metavar="FILE", help="test against this nested model, fitted without --equal")


def read_model(path: str) -> Model:
    try:
        return parse_model(Path(path).read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as fault:
        raise PsychometricsError(f"The model file {path} cannot be read: {fault.strerror}.") from None
    except PsychometricsError as fault:
        raise PsychometricsError(f"{path}: {fault}") from None


def run(options: argparse.Namespace) -> dict[str, Any]:
    model = read_model(options.model)
    other = read_model(options.against) if options.against else None
    fiml = options.missing == "fiml"
    if options.equal and not options.group:
        raise PsychometricsError("--equal holds parameters equal across groups, so it needs --group.")
    if options.estimator == "WLSMV" and (fiml or options.group or other):
        raise PsychometricsError("WLSMV fits one group of complete rows: leave out --group, --missing and --against.")
    if other and (odd := set(model.observed) ^ set(other.observed)):
        raise PsychometricsError(
            f"Nested models have the same variables, but only one has {', '.join(sorted(odd))}. Fix its paths with 0*."
        )

    data = read_data(options.data)
    table = data.columns(model.observed)
    if options.estimator == "WLSMV":
        return fit_wlsmv(model, Sample.of(table, model.observed)).as_dict()
    samples: Sample | dict[str, Sample]
    if options.group:
        order = parse_number if data.is_numeric(options.group) else None
        samples = Sample.by_group(table, model.observed, data.text(options.group), fiml=fiml, order=order)
    else:
        samples = Sample.of(table, model.observed, fiml=fiml)

    robust = options.estimator == "MLR"
    fit = fit_ml(model, samples, robust=robust, equal=[name.lower() for name in options.equal])
    result = fit.as_dict()
    if other:
        result["difference"] = asdict(difference_test(fit, fit_ml(other, samples, robust=robust)))
    if isinstance(samples, Sample):
        rows = samples.values[:, :SCORED_ROWS].T
        result["factor_scores"] = {name: fit.scoring(name).score(rows)[0].tolist() for name in model.factors}
    return result


def describe(result: dict[str, Any]) -> str:
    parts = [f"{result['n']:,} rows used."]
    if not result["admissible"]:
        parts.append(INADMISSIBLE)
    parts.append(describe_fit(result))
    if test := result.get("difference"):
        parts.append(f"Against the other model: chi-square {test['chisq']:.3f} on {test['df']} df, p = {test['p']:.3g}")
    for label, group in result.get("groups", {None: result}).items():
        if label is not None:
            parts.append(f"Group {label}: {group['n']:,} rows")
        rows = [[name, *values.values()] for name, values in group["parameters"].items()]
        parts.append(tabulate(rows, ["Parameter", "Estimate", "SE", "Standardised"], floatfmt=".3f"))
    if indices := result.get("modification_indices"):
        rows = [[name, *values.values()] for name, values in indices.items()][:SHOWN_INDICES]
        headers = ["Largest modification indices", "Index", "Expected change", "Scaled index"]
        parts.append(tabulate(rows, headers[: len(rows[0])], floatfmt=".3f"))
    return "\n\n".join(parts)


def describe_fit(result: dict[str, Any]) -> str:
    def cell(value: float | None) -> str:
        return "" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"

    kinds = {title: result[key] for key, title in (("fit", "Standard"), ("fit_scaled", "Scaled")) if key in result}
    rows = [[label, *(cell(fit.get(key)) for fit in kinds.values())] for key, label in MEASURES.items()]
    align = ["left", *["right"] * len(kinds)]
    return tabulate([row for row in rows if any(row[1:])], ["Fit", *kinds], disable_numparse=True, colalign=align)
