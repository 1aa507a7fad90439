"""Times the relapse model on simulated patients, beside R's lme4, glmmTMB and mice where they are installed.

Times are CPU seconds on one thread, once the kernels are compiled. A fit runs from plain columns to standard errors.
R's bootstrap is the median of a few replicates, multiplied up; moodbase runs them all.
"""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from benchmarks.peers import cpu_seconds, has_r, parser_with_seed, run_r
from predictions.prognosis.analysis import Analysis
from predictions.prognosis.arrays import expit
from predictions.prognosis.study import Plan
from tests.processes import Home, stop, wait_until

Columns = dict[str, np.ndarray]

PREDICTORS = ["phq9_remission", "previous_episodes", "gad7", "phq9_baseline"]
PLANS = {
    "intercept": Plan(outcome="relapse", site="site", predictors=[*PREDICTORS, "treated"]),
    "arms": Plan(outcome="relapse", site="site", predictors=PREDICTORS, arm="treated", imputations=20),
}
WITH_CURVES = replace(PLANS["arms"], nonlinear=["phq9_remission", "gad7", "phq9_baseline"])
PROTOCOL_ROWS = 1_250
R_PACKAGES = ("lme4", "glmmTMB", "mice", "jsonlite")
START_REFIT = """
from refits.runs import start_run
result = start_run("relapse", "", dict(replicates={count})).job_id
"""
REFIT_SECONDS = "j = Job.objects.get(pk={job}, state='done'); result = (j.finished_at - j.created_at).total_seconds()"


def simulate(rows: int, seed: int, *, gaps: bool = False) -> Columns:
    """Eight sites shaped like the protocol's studies: a fifth relapse and, with `gaps`, a fifth are incomplete."""
    random = np.random.default_rng([seed, rows])
    site, treated = random.integers(8, size=rows), random.integers(2, size=rows)
    severity = np.minimum(random.negative_binomial(3, 0.34, rows), 17) - 6
    remission = np.clip(random.normal(4.3 + 0.12 * severity, 2.6).round(), 0, 9)
    previous = random.random(rows) < expit(0.9 + 0.06 * severity)
    gad7 = np.clip(random.normal(12 + 0.55 * severity, 4.2).round(), 0, 21)
    effects = random.normal(0, 0.3, (8, 1)) + random.normal(0, 0.2, (8, 2))
    linear = -2.3 + 0.12 * remission + 0.07 * severity + 0.3 * previous + 0.01 * gad7 + effects[site, treated]
    return {
        "site": np.char.add("site_", site.astype(str)),
        "relapse": (random.random(rows) < expit(linear)).astype(int),
        "phq9_remission": remission,
        "previous_episodes": np.where(random.random(rows) < 0.14 * gaps, np.nan, previous),
        "gad7": np.where(random.random(rows) < 0.07 * gaps, np.nan, gad7),
        "phq9_baseline": severity + 16,
        "treated": treated,
    }


def time_fits(rows: int, seed: int) -> list[list[Any]]:
    columns = simulate(rows, seed)
    peers = run_r("prognosis", columns, "fits", 5 if rows < 10_000 else 1) if has_r(*R_PACKAGES) else {}
    table = []
    for name, plan in PLANS.items():
        estimates = Analysis.of(columns, plan).model.pooled.estimate
        ours = cpu_seconds(partial(Analysis.of, columns, plan), 21)
        table.append([f"One fit, {rows:,} rows, site {name}", ours])
        if peer := peers.get(name):
            faster = min(("glmer", "glmmTMB"), key=peer.get)
            table[-1] += [peer[faster], faster, peer[faster] / ours, np.abs(estimates - peer["estimates"]).max()]
    return table


def time_bootstrap(replicates: int, seed: int) -> list[list[Any]]:
    columns = simulate(PROTOCOL_ROWS, seed, gaps=True)

    def whole_protocol() -> None:
        analysis = Analysis.of(columns, WITH_CURVES)
        analysis.result(analysis.resample(range(replicates)))

    Analysis.of(columns, WITH_CURVES)
    ours = cpu_seconds(lambda: Analysis.of(columns, PLANS["arms"]).resample(range(replicates)))
    plain: list[Any] = [f"{replicates} replicates of 20 imputations, {PROTOCOL_ROWS:,} rows", ours]
    if has_r(*R_PACKAGES):
        peer = replicates * run_r("prognosis", columns, "replicate", 3)["seconds"]
        plain += [peer, "mice, glmer", peer / ours]
    return [plain, ["The same with fractional polynomials and cross-validation", cpu_seconds(whole_protocol)]]


def time_workers(replicates: int) -> str:
    """The demo's whole refit on Celery, by the clock, from its queueing to its version. It needs two idle cores."""
    with tempfile.TemporaryDirectory() as folder, Home(Path(folder)) as home:
        home.run("demo", "--no-serve")

        def refit(count: int) -> float:
            job = home.python(START_REFIT.format(count=count))
            wait_until(lambda: home.count(f"jobs_job WHERE id = {job} AND finished_at IS NOT NULL"), 900)
            return home.python(REFIT_SECONDS.format(job=job))

        taken = []
        for workers in (1, 2):
            worker = home.start("worker", "--queue", "bulk", "--concurrency", workers)
            # A short refit first, so that every process has loaded the engine.
            refit(80)
            taken.append(refit(replicates))
            stop(worker)
    return f"A refit by the clock: one worker {taken[0]:.1f} s, two {taken[1]:.1f} s ({taken[0] / taken[1]:.2f} times)."


def main() -> None:
    parser = parser_with_seed(__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[PROTOCOL_ROWS, 50_000])
    parser.add_argument("--replicates", type=int, default=500)
    options = parser.parse_args()
    table = [line for rows in options.rows for line in time_fits(rows, options.seed)]
    table += time_bootstrap(options.replicates, options.seed)
    headers = ["", "CPU s", "R, CPU s", "R's fastest", "times faster", "largest difference"][: max(map(len, table))]
    print(tabulate(table, headers, floatfmt=("", ".4f", ".2f", "", ".0f", ".0e")))
    print(time_workers(options.replicates))


if __name__ == "__main__":
    main()
