"""Times the relapse model on simulated patients, beside R's lme4, glmmTMB and mice where they are installed.

Times are CPU seconds on one thread, once the kernels are compiled. A fit runs from plain columns to standard errors.
R's bootstrap is the median of a few replicates, multiplied up; moodbase runs them all.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate
from threadpoolctl import threadpool_limits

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
START_REFIT = """
import time
from refits.runs import start_run
result = start_run("relapse", "", dict(replicates={count})).job_id
# A background thread wakes the workers, and there is no scheduler here to do so if this process ends first.
time.sleep(2)
"""
REFIT_SECONDS = "j = Job.objects.get(pk={job}, state='done'); result = (j.finished_at - j.created_at).total_seconds()"


def simulate(rows: int, *, gaps: bool = False) -> Columns:
    """Eight sites shaped like the protocol's studies: a fifth relapse and, with `gaps`, a fifth are incomplete."""
    random = np.random.default_rng(rows)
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


def seconds(action: Callable[[], Any], repeats: int = 1) -> float:
    taken = []
    for _ in range(repeats):
        started = time.process_time()
        action()
        taken.append(time.process_time() - started)
    return float(np.median(taken))


def has_r() -> bool:
    command = ["Rscript", "-e", "library(lme4); library(glmmTMB); library(mice); library(jsonlite)"]
    return bool(shutil.which("Rscript")) and subprocess.run(command, capture_output=True).returncode == 0


def run_r(task: str, columns: Columns, repeats: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "patients.csv")
        pd.DataFrame(columns).to_csv(data, index=False)
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), task, str(data), str(repeats)]
        return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def time_fits(rows: int, with_r: bool) -> list[list[Any]]:
    columns = simulate(rows)
    peers = run_r("fits", columns, 5 if rows < 10_000 else 1) if with_r else {}
    table = []
    for name, plan in PLANS.items():
        estimates = Analysis.of(columns, plan).model.pooled.estimate
        ours = seconds(partial(Analysis.of, columns, plan), 21)
        table.append([f"One fit, {rows:,} rows, site {name}", ours])
        if peer := peers.get(name):
            faster = min(("glmer", "glmmTMB"), key=peer.get)
            table[-1] += [peer[faster], faster, peer[faster] / ours, np.abs(estimates - peer["estimates"]).max()]
    return table


def time_bootstrap(replicates: int, with_r: bool) -> list[list[Any]]:
    columns = simulate(PROTOCOL_ROWS, gaps=True)

    def whole_protocol() -> None:
        analysis = Analysis.of(columns, WITH_CURVES)
        analysis.result(analysis.resample(range(replicates)))

    Analysis.of(columns, WITH_CURVES)
    ours = seconds(lambda: Analysis.of(columns, PLANS["arms"]).resample(range(replicates)))
    plain: list[Any] = [f"{replicates} replicates of 20 imputations, {PROTOCOL_ROWS:,} rows", ours]
    if with_r:
        peer = replicates * run_r("replicate", columns, 3)["seconds"]
        plain += [peer, "mice, glmer", peer / ours]
    return [plain, ["The same with fractional polynomials and cross-validation", seconds(whole_protocol)]]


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[PROTOCOL_ROWS, 50_000])
    parser.add_argument("--replicates", type=int, default=500)
    options = parser.parse_args()
    with_r = has_r()
    with threadpool_limits(1):
        table = [line for rows in options.rows for line in time_fits(rows, with_r)]
        table += time_bootstrap(options.replicates, with_r)
    headers = ["", "CPU s", "R, CPU s", "R's fastest", "times faster", "largest difference"][: max(map(len, table))]
    print(tabulate(table, headers, floatfmt=("", ".4f", ".2f", "", ".0f", ".0e")))
    print(time_workers(options.replicates))


if __name__ == "__main__":
    main()
