"""The rows that the protocol analyses, and the plan that suits what a registry has recorded of them."""

from collections.abc import Iterable
from datetime import date

import numpy as np

from predictions.cohort import read_cohort
from predictions.predictors import FEWEST_DIFFERING, PROTOCOL
from predictions.prognosis.sample_size import protocol_sample
from predictions.prognosis.study import Plan
from predictions.timeline import Table

OUTCOME, STRICT_OUTCOME, ARM = "relapse", "relapse_strict", "treated"
CONTINUOUS = ("phq9_remission", "gad7", "phq9_baseline")
# The protocol's own calculation, which gives 722 episodes and 145 relapses.
NEEDED = protocol_sample(parameters=8)


def analysed_rows(as_of: int | None = None, today: date | None = None) -> Table:
    """A row for each patient in the fit. In any order, these and a version's `arguments` reproduce that version."""
    return with_known_outcome(read_cohort(as_of, today).first_episodes)


def with_known_outcome(episodes: Table) -> Table:
    known = ~np.isnan(episodes[OUTCOME])
    return {name: column[known] for name, column in episodes.items() if name != "remission_on"}


def usable(rows: Table, names: Iterable[str]) -> list[str]:
    """The columns that were recorded, and that vary, enough to be estimated."""

    def differing(column: np.ndarray) -> int:
        counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
        return int(counts.sum() - counts.max(initial=0))

    return [name for name in names if differing(rows[name]) >= FEWEST_DIFFERING]


def protocol_plan(rows: Table, *, replicates: int, seed: int) -> Plan | None:
    """The protocol's model less any predictor that the registry cannot support, or None if that is all of them."""
    names = usable(rows, PROTOCOL)
    if not (predictors := [name for name in names if name != ARM]):
        return None
    return Plan(
        outcome=OUTCOME,
        site="site",
        predictors=predictors,
        arm=ARM if ARM in names else None,
        nonlinear=[name for name in predictors if name in CONTINUOUS],
        bootstraps=replicates,
        seed=seed,
    )


def command_arguments(plan: Plan) -> list[str]:
    """What follows `moodbase analyse prognosis FILE` to run a protocol plan."""
    options = {
        "outcome": plan.outcome,
        "site": plan.site,
        "predictors": ",".join(plan.predictors),
        "arm": plan.arm,
        "nonlinear": ",".join(plan.nonlinear),
        "bootstraps": str(plan.bootstraps),
        "seed": str(plan.seed),
    }
    return [part for option, value in options.items() if value for part in (f"--{option}", value)]
