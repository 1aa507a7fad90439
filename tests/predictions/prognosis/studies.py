"""Small simulated studies whose true model is known."""

import numpy as np

from predictions.prognosis.analysis import Analysis
from predictions.prognosis.arrays import expit
from predictions.prognosis.study import Plan

TRUTH = {"intercept": -1.5, "score": 0.15, "history": 0.6}


def simulate(n=600, sites=6, *, seed=0, site_sd=0.4, signal=lambda columns: 0):
    random = np.random.default_rng(seed)
    site = np.arange(n) % sites
    score = random.integers(0, 10, n).astype(float)
    columns = {
        "site": np.array([f"s{number}" for number in site]),
        "score": score,
        "history": (random.random(n) < expit((score - 4) / 3)).astype(float),
        "arm": random.integers(0, 2, n).astype(float),
        "noise": random.normal(size=n),
        "grade": np.array(["low", "mid", "top"])[np.digitize(score + 2 * random.normal(size=n), [3, 6])],
    }
    effects = site_sd * random.normal(size=(sites, 1)) + site_sd * random.normal(size=(sites, 2))
    linear = TRUTH["intercept"] + TRUTH["score"] * score + TRUTH["history"] * columns["history"] + signal(columns)
    columns["y"] = (random.random(n) < expit(linear + effects[site, columns["arm"].astype(int)])).astype(float)
    return columns


def with_gaps(columns, *names, chance=0.2, seed=1):
    random = np.random.default_rng(seed)
    blank = {name: "" if columns[name].dtype.kind == "U" else np.nan for name in names}
    n = len(columns["y"])
    return columns | {name: np.where(random.random(n) < chance, blank[name], columns[name]) for name in names}


def analyse(columns, predictors=("score", "history"), **options):
    return Analysis.of(columns, Plan(outcome="y", site="site", predictors=predictors, **options))
