"""Times the per-visit model on simulated registries, beside R's glm where R is installed.

Each side fits the same rows, in-process, with errors clustered by patient; then it fits and predicts ten folds.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path

import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from moodbase.demo.simulator import simulate
from predictions.episodes import derive_episodes
from predictions.timeline import Timeline, to_days
from predictions.trajectory.landmarks import FEATURES, find_intervals, find_landmarks
from predictions.trajectory.model import fit_model
from predictions.trajectory.validation import cross_validate, patient_folds
from registry.instruments import INSTRUMENTS

R_FITS = """
rows <- read.csv(commandArgs(TRUE)[1])
plain <- function(rows, ...) glm(relapsed ~ . - patient - fold, binomial("cloglog"), rows, ...)
fit <- function(rows) {
  model <- plain(rows)
  scores <- rowsum(residuals(model, "working") * weights(model, "working") * model.matrix(model), rows$patient)
  model$errors <- sqrt(diag(vcov(model) %*% crossprod(scores) %*% vcov(model)) * nrow(scores) / (nrow(scores) - 1))
  model
}
cpu <- function(work) sum(system.time(work)[1:2])
one <- median(replicate(3, cpu(fit(rows))))
model <- fit(rows)
ten <- cpu(for (k in 0:9) predict(plain(rows[rows$fold != k, ], start = coef(model)), rows[rows$fold == k, ]))
cat(one, ten, sprintf("%.12f", c(coef(model), model$errors)))
"""


def cpu_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(3):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    return float(np.median(seconds))


def run_r(columns: dict[str, np.ndarray]) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        np.savetxt(path, np.column_stack(list(columns.values())), delimiter=",", header=",".join(columns), comments="")
        done = subprocess.run(["Rscript", "-e", R_FITS, path], capture_output=True, text=True, check=True)
    return np.array(done.stdout.split(), dtype=float)


def measure(patients: int) -> dict[str, object]:

    forms = simulate(patients=patients, seed=patients, ends_on=date(2026, 1, 1)).responses
    phq9, gad7 = (
        Timeline.of(
            forms[key]["patient"],
            to_days(forms[key]["taken_on"]),
            INSTRUMENTS[key].score(forms[key]["answers"], f"{key}_total").values,
        )
        for key in ("phq9", "gad7")
    )
    episodes, random = derive_episodes(phq9), np.random.default_rng(0)
    predictors = {
        "phq9_remission": episodes.remission_score,
        "previous_episodes": np.minimum(episodes.earlier_remissions, 1),
        "gad7": gad7.value_by(episodes.patient, episodes.index_day),
        "phq9_baseline": episodes.baseline,
        "treated": random.integers(0, 2, len(episodes.index)),
    }
    rows = find_intervals(episodes, find_landmarks(episodes, predictors, gad7))
    model, fold = fit_model(rows), patient_folds(rows.patient, random)
    ours = cpu_seconds(lambda: fit_model(rows)), cpu_seconds(lambda: cross_validate(rows, fold, model))
    result: dict[str, object] = {
        "visits": len(phq9.day),
        "episodes, s": cpu_seconds(lambda: derive_episodes(phq9)),
        "rows": len(rows),
        "fit, s": ours[0],
        "ten folds, s": ours[1],
    }
    if shutil.which("Rscript"):
        features = dict(zip(FEATURES, np.where(np.isnan(rows.features), model.means, rows.features).T, strict=True))
        labels = {"relapsed": rows.relapsed, "patient": rows.patient, "fold": fold}
        theirs = run_r(labels | {"log_gap": np.log(rows.gap_months)} | features)
        difference = np.abs(theirs[2:] - np.append(model.coefficients, np.sqrt(np.diag(model.covariance)))).max()
        result |= {"fit, times R": theirs[0] / ours[0], "folds, times R": theirs[1] / ours[1], "differs by": difference}
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, nargs="+", default=[6_000, 100_000])
    arguments = parser.parse_args()
    with threadpool_limits(1):
        print(tabulate([measure(patients) for patients in arguments.patients], headers="keys", floatfmt=".3g"))


if __name__ == "__main__":
    main()
