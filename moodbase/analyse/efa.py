"""`moodbase analyse efa`: exploratory factor analysis, with parallel analysis."""

import argparse
from itertools import count
from typing import Any

from tabulate import tabulate

from moodbase.analyse.options import names
from moodbase.analyse.reading import read_data
from moodbase.analyse.sem import INADMISSIBLE, describe_fit
from scoring.psychometrics.efa import METHODS, explore, parallel_analysis
from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.rotation import ROTATIONS
from scoring.psychometrics.sem import Sample


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help="a table with a header; rows that lack an item are dropped")
    parser.add_argument("--items", required=True, type=names, help="the columns, with commas between them")
    parser.add_argument("--factors", required=True, type=int, help="how many to extract")
    parser.add_argument("--method", type=str.lower, choices=METHODS, default="ml", help="paf is principal axes")
    parser.add_argument("--rotation", type=str.lower, choices=list(ROTATIONS), default="geomin")
    parser.add_argument("--estimator", type=str.upper, choices=["ML", "MLR"], default="ML", help="for --method ml")
    parser.add_argument("--seed", type=int, default=0, help="for parallel analysis and the rotation's starts")


def run(options: argparse.Namespace) -> dict[str, Any]:
    if options.seed < 0:
        raise PsychometricsError("The seed cannot be negative.")
    sample = Sample.of(read_data(options.data).columns(options.items), options.items)
    solution = explore(
        sample,
        factors=options.factors,
        method=options.method,
        rotation=options.rotation,
        robust=options.estimator == "MLR",
        seed=options.seed,
    )
    parallel = parallel_analysis(sample, seed=options.seed)
    return {
        "n": sample.n,
        "eigenvalues": parallel.eigenvalues.tolist(),
        "parallel_thresholds": parallel.thresholds.tolist(),
        "parallel_factors": parallel.factors,
        **solution.as_dict(),
    }


def describe(result: dict[str, Any]) -> str:
    factors = list(result["factor_correlations"])
    scree = zip(count(1), result["eigenvalues"], result["parallel_thresholds"])
    loadings = [[item, *row.values(), result["communalities"][item]] for item, row in result["loadings"].items()]
    correlations = [[factor, *row.values()] for factor, row in result["factor_correlations"].items()]
    parts = [
        f"{result['n']:,} rows used. Parallel analysis suggests {result['parallel_factors']} factor(s).",
        "" if result["admissible"] else INADMISSIBLE,
        tabulate(scree, ["Number", "Eigenvalue", "Noise, 95th percentile"], floatfmt=".3f"),
        tabulate(loadings, ["Loadings", *factors, "Communality"], floatfmt=".3f"),
        tabulate(correlations, ["Correlations", *factors], floatfmt=".3f") if len(factors) > 1 else "",
        describe_fit(result) if "fit" in result else "",
    ]
    return "\n\n".join(filter(None, parts))
