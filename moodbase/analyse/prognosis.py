"""`moodbase analyse prognosis`: develop and validate a model of a binary outcome in patients from several sites."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np

from exchange.files.numbers import is_number
from moodbase.analyse.options import names
from moodbase.analyse.prognosis_tables import describe
from moodbase.analyse.reading import Data, read_data
from predictions.prognosis.arrays import Floats
from predictions.prognosis.study import MODELS, Plan

if TYPE_CHECKING:
    from predictions.prognosis.analysis import Analysis

__all__ = ["add_arguments", "describe", "run"]

# A column with more different numbers than this is numeric, and any text in it is a slip rather than a level.
MOST_NUMBERED_LEVELS = 9


def risks(text: str) -> dict[str, float]:
    return {typed: float(typed) for typed in names(text)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", help="a file with a row for each patient")
    add("--outcome", required=True, metavar="COLUMN", help="0 or 1")
    add("--site", required=True, metavar="COLUMN", help="the site, trial or other cluster")
    add("--predictors", type=names, required=True, metavar="A,B,..", help="all stay in the model")
    add("--arm", metavar="COLUMN", help="0 or 1 (treated): adds a term, and a site effect for each arm")
    add("--model", choices=MODELS, help="default: the first of these that converges")
    add("--nonlinear", type=names, metavar="A,B,..", help="predictors that may take a fractional polynomial")
    add("--explore", type=names, metavar="A,B,..", help="further columns, for backward elimination")
    add("--imputations", type=int, metavar="M", help="0 keeps complete rows (default: %% incomplete, at least 20)")
    add("--bootstraps", type=int, metavar="B", help="replicates for optimism and shrinkage (default 0)")
    add("--thresholds", type=risks, metavar="T,..", help="risks at which to flag patients (default 0.1,0.2,0.3)")
    add("--omit-sites", type=names, metavar="A,B,..", help="sites to remove first")
    add("--seed", type=int, help="for imputation and resampling (default 0)")


def run(options: argparse.Namespace) -> dict[str, Any]:
    given = {field.name: getattr(options, field.name) for field in fields(Plan)}
    plan = Plan(**{name: value for name, value in given.items() if value is not None})
    data = read_data(options.data)
    data.require(plan.columns)
    columns = {name: data.text(name) if name == plan.site else _column(data, name) for name in plan.columns}

    # Imported late, so that help and a mistyped option do not wait for numba.
    from threadpoolctl import threadpool_limits

    from predictions.prognosis.analysis import Analysis

    with threadpool_limits(1):
        analysis = Analysis.of(columns, plan)
        return analysis.result(_resample(analysis, plan.bootstraps) if plan.bootstraps else None)


def _column(data: Data, name: str) -> Any:
    if not data.is_numeric(name):
        text = data.text(name)
        if sum(map(is_number, np.unique(text).tolist())) <= MOST_NUMBERED_LEVELS:
            return text
    return data.numbers(name)


def _resample(analysis: "Analysis", count: int) -> Floats:
    from tqdm import tqdm

    # Small tables spend their time in Python, where threads would only queue for the interpreter.
    threads = min(os.cpu_count() or 1, 1 + analysis.tables[:, 0].size // 20_000)
    pool = ThreadPoolExecutor(threads)
    try:
        rows = pool.map(analysis.resample, ([replicate] for replicate in range(count)))
        return np.vstack(list(tqdm(rows, "Bootstrap", count, leave=False, disable=None)))
    finally:
        pool.shutdown(cancel_futures=True)
