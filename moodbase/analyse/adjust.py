"""`moodbase analyse adjust`: the three adjusted scores for every row of a file."""

import argparse
from collections import Counter
from typing import Any

from tabulate import tabulate

from moodbase.analyse.reading import read_data
from moodbase.analyse.sem import INADMISSIBLE, read_model
from scoring.psychometrics.adjusting import adjust_table, distribution, movement, screening_accuracy
from scoring.psychometrics.errors import PsychometricsError

CUTOFF, SHORT_CUTOFF = 10, 3
COUNTS = {
    "positive": ("at_least_10", "Score 10 or more"),
    "unchanged": ("unchanged", "Same as the total"),
    "moved_2_or_more": ("moved_2_or_more", "Moved 2 or more"),
    "fell": ("fell_below_10", "Fell below 10"),
    "rose": ("rose_to_10", "Rose to 10"),
    "all_zero_above_zero": ("all_zero_above_zero", "All-zero forms above 0"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help="a table with a header and a row for each patient")
    parser.add_argument("--model", required=True, metavar="FILE", help="the one-factor model with overlap paths")
    parser.add_argument("--baseline", required=True, metavar="FILE", help="the same factor without covariates")
    parser.add_argument("--id", required=True, metavar="COLUMN", help="the column that names each patient")


def run(options: argparse.Namespace) -> dict[str, Any]:
    model, baseline = read_model(options.model), read_model(options.baseline)
    data = read_data(options.data)
    ids = data.text(options.id)
    adjustment, rows = adjust_table(model, baseline, data.columns(model.observed))
    used = ids[rows].tolist()
    if "" in used:
        raise PsychometricsError(f"The column {options.id} is empty on line {data.lines[rows[used.index('')]]}.")
    repeated, times = Counter(used).most_common(1)[0]
    if times > 1:
        raise PsychometricsError(f"The {options.id} {repeated} is on {times} rows. Keep one row for each patient.")

    scores, stored = adjustment.scores, adjustment.scale.as_dict()
    total = scores["total"]
    whole = {name for name in scores if name == "total" or name.endswith("_rounded")}
    values = [column.astype(int if name in whole else float).tolist() for name, column in scores.items()]
    return {
        "n": len(rows),
        "admissible": adjustment.admissible,
        "at_least_10": int((total >= CUTOFF).sum()),
        "item_weights": stored["item_weights"],
        "downweights": stored["downweights"],
        "scores": {name: distribution(scores[name]) for name in ("total", "factor", "weighted", "downweighted")},
        "transformed": {
            name: {
                "bandwidth": table["bandwidth"],
                "counts": {COUNTS[key][0]: n for key, n in movement(total, scores[f"{name}_rounded"], CUTOFF).items()},
            }
            for name, table in stored["transforms"].items()
        },
        "phq2": screening_accuracy(adjustment.answers[:, :2].sum(axis=1), total, SHORT_CUTOFF, CUTOFF),
        "patients": {key: dict(zip(scores, row, strict=True)) for key, *row in zip(used, *values, strict=True)},
    }


def describe(result: dict[str, Any]) -> str:
    weights = [[item, weight, result["downweights"][item]] for item, weight in result["item_weights"].items()]
    scores = [[name, *summary.values()] for name, summary in result["scores"].items()]
    counts = [[label, *(t["counts"][key] for t in result["transformed"].values())] for key, label in COUNTS.values()]
    measures = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV", "auc": "AUC"}
    accuracy = [[label, result["phq2"][key]] for key, label in measures.items()]
    parts = [
        f"{result['n']:,} rows used; {result['at_least_10']:,} have a total of 10 or more.",
        "" if result["admissible"] else INADMISSIBLE,
        tabulate(weights, ["Item", "Weight", "Down-weight"], floatfmt=".3f"),
        tabulate(scores, ["Score", "Mean", "SD", "Min", "Q1", "Median", "Q3", "Max"], floatfmt=".2f"),
        tabulate(counts, ["On the scale of the total", *result["transformed"]]),
        tabulate(accuracy, ["First two items at 3, against the total at 10", ""], floatfmt=".3f"),
        "Add --json for each patient's scores.",
    ]
    return "\n\n".join(filter(None, parts))
