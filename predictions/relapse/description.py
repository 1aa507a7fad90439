"""The cohort in numbers: by site, by arm and by predictor."""

from typing import Any

import numpy as np

from predictions.predictors import EXPLORATORY, PROTOCOL
from predictions.relapse.cohort import ARM, OUTCOME
from predictions.timeline import Table

# The mean of fewer values than this comes too near to being one patient's record.
FEWEST_TO_DESCRIBE = 5


def describe(episodes: Table) -> dict[str, Any]:
    """`episodes` includes those whose outcome is unknown. They are counted, and described as a group of their own."""
    known, treated = ~np.isnan(episodes[OUTCOME]), episodes[ARM] == 1

    def summary(chosen: np.ndarray) -> dict[str, Any]:
        return {
            "n": int(chosen.sum()),
            "events": int(np.nansum(episodes[OUTCOME][chosen])),
            "predictors": {name: _moments(episodes[name][chosen]) for name in (*PROTOCOL, *EXPLORATORY)},
        }

    def place(chosen: np.ndarray) -> dict[str, Any]:
        analysed = chosen & known
        groups = {"analysed": analysed, "untreated": analysed & ~treated, "treated": analysed & treated}
        return {key: summary(rows) for key, rows in (groups | {"unknown": chosen & ~known}).items()}

    return {
        "all": place(np.ones(len(known), dtype=bool)),
        "sites": {code: place(episodes["site"] == code) for code in np.unique(episodes["site"]).tolist()},
    }


def _moments(column: np.ndarray) -> dict[str, Any]:
    values = column[~np.isnan(column)]
    enough = len(values) >= FEWEST_TO_DESCRIBE
    return {
        "missing": len(column) - len(values),
        "mean": values.mean() if enough else None,
        "sd": values.std(ddof=1) if enough else None,
    }
