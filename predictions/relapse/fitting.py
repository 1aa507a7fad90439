"""The three steps of a refit, as a worker runs them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from django.utils.translation import gettext as _

from predictions.cohort import read_cohort
from predictions.predictors import PROTOCOL
from predictions.prognosis import bootstrap, calibration
from predictions.prognosis.analysis import Analysis
from predictions.prognosis.arrays import expit
from predictions.prognosis.elimination import explore, unadjusted
from predictions.prognosis.equation import Equation
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.imputation import original_tables
from predictions.prognosis.performance import concordance_interval
from predictions.prognosis.study import Plan, Study
from predictions.relapse import checks
from predictions.relapse.cohort import OUTCOME, command_arguments, protocol_plan, with_known_outcome
from predictions.relapse.description import describe
from predictions.relapse.groups import validate_groups
from predictions.relapse.settings import risk_of_bias
from predictions.relapse.variations import Variation, variations_of
from predictions.timeline import Table
from refits.kinds import Fit, Outcome, RefitError
from registry.models import Site

FEWEST_OF_EACH_OUTCOME = 10
# Rows times tables times replicates: from a tenth of a second's work to a few seconds'.
SMALLEST_CHUNK, LARGEST_CHUNK = 150_000, 5_000_000
MOST_REPLICATES_IN_CHUNK = 50

# The main analysis but for its bootstrap, a side analysis, or some replicates.
Task = Plan | Variation | range


@dataclass(frozen=True, slots=True)
class Prepared:
    """Each step imputes the study again, which is quicker than storing its tables. `model` is the kind that fits."""

    rows: Table
    study: Study
    model: str
    groups: dict[str, np.ndarray]
    tasks: list[Task]
    description: dict[str, Any]


def prepare(fit: Fit) -> Prepared:
    cohort = read_cohort(fit.as_of, fit.today)
    rows = with_known_outcome(cohort.first_episodes)
    n, events = len(rows[OUTCOME]), int(rows[OUTCOME].sum())
    plan = protocol_plan(rows, replicates=fit.options["replicates"], seed=fit.seed)
    if plan is None or min(events, n - events) < FEWEST_OF_EACH_OUTCOME:
        raise RefitError(f"{_('There is too little to fit yet.')} {checks.how_far(rows)}")
    try:
        analysis = Analysis.of(rows, plan)
    except PrognosisError as refusal:
        raise RefitError(f"{refusal} {checks.how_far(rows)}") from None

    sites = {
        code: {"name": name, "omit": pk in fit.settings["omit_sites"], "bias": risk_of_bias(fit.settings, pk)}
        for pk, code, name in Site.objects.values_list("pk", "code", "name")
    }
    known = ~np.isnan(cohort.first_episodes[OUTCOME])
    return Prepared(
        rows=rows,
        study=analysis.study,
        model=analysis.model.fits.model,
        groups={key: members[known] for key, members in cohort.first_episode_groups.items()},
        tasks=[plan, *variations_of(plan, rows, sites), *_shares(plan.bootstraps, n * len(analysis.tables))],
        description={"flow": cohort.flow, "sites": sites, "cohort": describe(cohort.first_episodes)},
    )


def _shares(replicates: int, cells: int) -> Iterator[range]:
    """Chunks that shrink towards the end, so that they are few and yet the workers finish together."""
    most = min(LARGEST_CHUNK // cells, MOST_REPLICATES_IN_CHUNK)
    start = 0
    while start < replicates:
        size = max(min(max((replicates - start) // 8, SMALLEST_CHUNK // cells), most), 2)
        yield range(start, min(start + size, replicates))
        start += size


def run_chunk(prepared: Prepared, task: Task) -> Any:
    if isinstance(task, range):
        return bootstrap.optimisms(prepared.study, original_tables(prepared.study), prepared.model, task)
    if isinstance(task, Plan):
        main = Analysis.of(prepared.rows, task)
        return {"main": main.result(), "unadjusted": unadjusted(main.study, main.tables, prepared.model)}
    asked = {"kind": task.kind, "omitted": task.plan.omit_sites, "candidates": task.plan.explore}
    try:
        analysis = Analysis.of(prepared.rows, task.plan)
        if task.plan.explore:
            # The whole result would cross-validate the main model a second time.
            found = asdict(explore(analysis.study, analysis.tables, analysis.model))
            return asked | {"result": {"n": len(analysis.study.outcome), "explore": found}, "refusal": None}
        return asked | {"result": analysis.result(), "refusal": None}
    except PrognosisError as refusal:
        # A side analysis that the data cannot support is reported as such, and costs the main model nothing.
        return asked | {"result": None, "refusal": str(refusal)}


def finish(fit: Fit, prepared: Prepared, results: list[Any]) -> Outcome:
    rows, plan = prepared.rows, prepared.study.plan
    analysis, (described, *others) = Analysis.of(rows, plan), results
    result = analysis.corrected(described["main"], np.vstack([each for each in others if isinstance(each, np.ndarray)]))
    equation = analysis.equation(result["bootstrap"]["shrinkage"])
    prediction = equation.predict(rows)
    groups = validate_groups(rows[OUTCOME], prediction, prepared.groups)
    validation = _validation(result)

    judged = checks.checks_of(result, validation)
    if fit.active:
        before = Equation.from_json(fit.active.parameters["equation"]).predict(rows)
        judged.append(checks.change_check(prediction.risk, before.risk, fit.active.label))
    outcome, final_risk = analysis.study.outcome, expit(np.array(equation.coefficients) @ analysis.model.design.values)
    return Outcome(
        parameters={
            "equation": equation.to_json(),
            "coefficients": result["final_model"]["coefficients"],
            "validation": validation,
            "withheld": [key for key, group in groups.items() if group["withheld"]],
            "doubtful": {key: group["ratio"]["estimate"] for key, group in groups.items() if group["doubtful"]},
            "fitted_on": fit.today,
            "arguments": command_arguments(plan),
        },
        report={
            **prepared.description,
            "left_out": [name for name in PROTOCOL if name not in plan.main],
            "main": result,
            "unadjusted": described["unadjusted"],
            "roc": calibration.roc_curve(outcome, final_risk),
            # Every whole percentage, so that thresholds set later need no refit.
            "accuracy": calibration.accuracies(outcome, final_risk, np.arange(1, 100) / 100),
            "groups": groups,
            "variations": [each for each in others if isinstance(each, dict)],
        },
        checks=judged,
        summary=_("%(progress)s. C is %(c).2f after optimism, from %(replicates)d bootstrap replicates.")
        % {
            "progress": checks.progress(result["n"], result["events"]),
            "c": validation["c"],
            "replicates": plan.bootstraps,
        },
    )


def _validation(result: dict[str, Any]) -> dict[str, Any]:
    """The figures that go with every risk shown. C's interval is the apparent one, moved by the optimism."""
    apparent, correction = result["apparent"], result["bootstrap"]
    low, high = concordance_interval(apparent["c"], apparent["c_se"])
    return {
        "n": result["n"],
        "events": result["events"],
        **correction["adjusted"],
        "c_low": low - correction["optimism"]["c"],
        "c_high": high - correction["optimism"]["c"],
        "sites_c": (checks.pooled(result, "c") or {}).get("estimate"),
    }
