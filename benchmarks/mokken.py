"""Times a whole Mokken analysis of 14 simulated items, beside R's mokken where it is installed.

Both work out H with standard errors, item selection at twelve bounds, monotonicity, item ordering and reliability
on the same rows, in-process. moodbase also checks the input and adds the greatest lower bound and the smoothed curves.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from scoring.psychometrics import mokken

ITEMS = [f"item{number}" for number in range(1, 15)]
R_ANALYSIS = """
suppressMessages(library(mokken))
x <- as.matrix(read.csv(commandArgs(TRUE)[1]))
used <- system.time(suppressWarnings({
  h <- coefH(x, nice.output = FALSE, results = FALSE)
  aisp(x, lowerbound = 0:11 / 20)
  summary(check.monotonicity(x))
  check.reliability(x)
  summary(check.iio(x))
}))
cat("\\n", used[["user.self"]] + used[["sys.self"]], sprintf("%.12f", h$H))
"""


def simulate(rows: int) -> np.ndarray:
    """Graded responses from three correlated traits, skewed towards 0 as the HADS is."""
    random = np.random.default_rng(rows)
    traits = 0.8 * random.normal(size=(rows, 1)) + 0.6 * random.normal(size=(rows, 3))
    latent = traits[:, np.arange(14) % 3] * np.linspace(2.5, 1.1, 14) + random.logistic(size=(rows, 14))
    return np.digitize(latent - np.linspace(-1.5, 0.8, 14), [0, 2.4, 4.2]).astype(float)


def analyse(answers: np.ndarray) -> float:
    scores = mokken.prepare(answers, ITEMS).scores
    return float(mokken.analyse(scores, lower_bounds=mokken.ALL_LOWER_BOUNDS).as_dict()["scale"]["h"])


def measure(answers: np.ndarray) -> tuple[float, float]:
    """The median of five runs in CPU seconds, and the peak megabytes beyond the input."""
    seconds = []
    for _ in range(5):
        started = time.process_time()
        analyse(answers)
        seconds.append(time.process_time() - started)
    tracemalloc.start()
    analyse(answers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return float(np.median(seconds)), peak / 1e6


def has_r() -> bool:
    command = ["Rscript", "-e", "library(mokken)"]
    return bool(shutil.which("Rscript")) and subprocess.run(command, capture_output=True).returncode == 0


def measure_r(answers: np.ndarray) -> tuple[float, float]:
    """CPU seconds, and the H that R finds."""
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "scores.csv"), Path(folder, "analysis.R")
        np.savetxt(data, answers, fmt="%d", delimiter=",", header=",".join(ITEMS), comments="")
        script.write_text(R_ANALYSIS)
        printed = subprocess.run(["Rscript", script, data], capture_output=True, text=True, check=True).stdout
    seconds, h = printed.split()[-2:]
    return float(seconds), float(h)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[534, 5_000, 50_000, 200_000, 1_000_000])
    parser.add_argument("--r-rows", type=int, default=50_000, help="the largest sample to give R")
    options = parser.parse_args()
    with_r, table = has_r(), []
    for rows in options.rows:
        answers = simulate(rows)
        with threadpool_limits(1):
            seconds, megabytes = measure(answers)
        table.append([rows, seconds, megabytes])
        if with_r and rows <= options.r_rows:
            r_seconds, r_h = measure_r(answers)
            table[-1] += [r_seconds, r_seconds / seconds, abs(r_h - analyse(answers))]
    headers = ["rows", "CPU s", "peak MB", "R, CPU s", "times faster", "difference in H"][: max(map(len, table))]
    print(tabulate(table, headers, floatfmt=("", ".4f", ".1f", ".2f", ".0f", ".0e")))


if __name__ == "__main__":
    main()
