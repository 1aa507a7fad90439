"""`moodbase analyse mokken`: Mokken scale analysis of a file of item scores."""

import argparse
from typing import Any

from tabulate import tabulate

from exchange.files.errors import UnreadableFileError
from moodbase.analyse.options import names
from moodbase.analyse.reading import read_data
from scoring.psychometrics import mokken
from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.mokken.scores import check_names
from scoring.psychometrics.mokken.selection import check_lower_bounds
from scoring.psychometrics.strength import strength


def numbers(text: str) -> list[float]:
    return [float(number) for number in names(text)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help="a file with a row per person and a column per item")
    parser.add_argument("--items", type=names, required=True, metavar="A,B,..", help="the items' columns")
    parser.add_argument("--reverse", type=names, default=[], metavar="A,B,..", help="items to score the other way")
    parser.add_argument(
        "--lower-bounds",
        type=numbers,
        default=mokken.DEFAULT_LOWER_BOUNDS,
        metavar="C,..",
        help="bounds on H for the automated item selection (default: 0,0.3,0.4,0.5)",
    )
    parser.add_argument(
        "--missing",
        choices=["listwise", "two-way"],
        default="listwise",
        help="drop incomplete rows (the default), or fill them by two-way imputation",
    )
    parser.add_argument("--min-size", type=int, metavar="N", help="the smallest rest-score group (default: by sample)")


def run(options: argparse.Namespace) -> dict[str, Any]:
    items = options.items
    check_names(items, options.reverse)
    check_lower_bounds(options.lower_bounds)
    data = read_data(options.data)
    if unknown := [item for item in items if item not in data]:
        try:
            data.require(unknown)
        except UnreadableFileError as error:
            raise PsychometricsError(f"Unknown item. {error}") from None
    try:
        answers = data.matrix(items)
    except UnreadableFileError as error:
        raise PsychometricsError(f"{error} Each item needs one column of integer scores.") from None
    prepared = mokken.prepare(
        answers, items, reverse=options.reverse, missing=options.missing, min_size=options.min_size
    )
    analysis = mokken.analyse(prepared.scores, lower_bounds=options.lower_bounds, min_size=options.min_size)
    return {
        **analysis.as_dict(),
        "n_dropped": prepared.n_dropped,
        "n_imputed": len(prepared.imputed),
        "imputed": [{"row": row + 1, "item": items[i], "value": value} for row, i, value in prepared.imputed.tolist()],
    }


def describe(result: dict[str, Any]) -> str:
    scale, ordering, selections = result["scale"], result["iio"], result["aisp"]
    parts = [
        f"{result['n']:,} rows analysed, {result['n_dropped']:,} left out, {result['n_imputed']:,} answers imputed.\n"
        f"All items as one scale: H = {scale['h']:.3f} (SE {scale['se']:.3f}), which is {strength(scale['h'])}."
    ]
    if reversed_items := ",".join(result["probably_reversed"]):
        parts.append(f"Probably reversed (they correlate negatively with the rest): {reversed_items}. See --reverse.")
    parts.append(_table("Scalability", result["items"], {"mean": "mean", "h": "H", "se": "SE", "z": "z"}))
    if selections:
        rows = [[item, *(entry["scale_of"][item] or "-" for entry in selections)] for item in result["items"]]
        rows.append(["H", *("\n".join(f"{h:.2f}" for h in entry["h"]) for entry in selections)])
        headers = ["item", *(f"c={entry['lower_bound']:g}" for entry in selections)]
        title = "Item selection: the scale that each item joins (- is unscalable), and each scale's H"
        parts.append(f"{title}\n{tabulate(rows, headers, disable_numparse=True)}")
    counts = {"active": "comparisons", "violations": "violations", "max_violation": "largest"}
    verdicts = {"significant": "significant", "crit": "Crit"}
    title = f"Monotonicity, in groups of at least {result['min_size']:,} (Crit: 40 is mild, 80 serious)"
    parts.append(_table(title, result["monotonicity"], counts | verdicts))
    if ordering:
        by_mean = {item: ordering["items"][item] for item in ordering["order"]}
        parts.append(_table("Invariant item ordering, highest mean first", by_mean, counts | verdicts))
        summary = f"HT = {_number(ordering['ht'])}."
        if ordering["removed"]:
            without = ", ".join(ordering["removed"])
            summary += f" Without {without} no items conflict, and HT = {_number(ordering['ht_selected'])}."
        parts.append(summary)
    labels = {"alpha": "alpha", "lambda2": "lambda-2", "ms": "Molenaar-Sijtsma", "glb": "greatest lower bound"}
    estimates = ", ".join(f"{label} {_number(result['reliability'][key])}" for key, label in labels.items())
    parts.append(f"Reliability: {estimates}.\n--json adds the item pairs, the groups and the smoothed curves.")
    return "\n\n".join(parts)


def _table(title: str, by_item: dict[str, dict[str, Any]], columns: dict[str, str]) -> str:
    rows = [[item, *(values[key] for key in columns)] for item, values in by_item.items()]
    return f"{title}\n{tabulate(rows, ['item', *columns.values()], floatfmt='.3f', disable_numparse=[0])}"


def _number(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
