"""Times a whole Mokken analysis of 14 simulated items, beside R's mokken where it is installed.

Both work out H with standard errors, item selection at twelve bounds, monotonicity, item ordering and reliability
on the same rows, in-process. moodbase also checks the input and adds the greatest lower bound and the smoothed curves.
"""

import tracemalloc
from functools import partial

import numpy as np
from tabulate import tabulate

from benchmarks.peers import cpu_seconds, has_r, parser_with_seed, run_r
from scoring.psychometrics import mokken

ITEMS = [f"item{number}" for number in range(1, 15)]


def simulate(rows: int, seed: int) -> np.ndarray:
    """Graded responses from three correlated traits, skewed towards 0 as the HADS is."""
    random = np.random.default_rng([seed, rows])
    traits = 0.8 * random.normal(size=(rows, 1)) + 0.6 * random.normal(size=(rows, 3))
    latent = traits[:, np.arange(14) % 3] * np.linspace(2.5, 1.1, 14) + random.logistic(size=(rows, 14))
    return np.digitize(latent - np.linspace(-1.5, 0.8, 14), [0, 2.4, 4.2]).astype(float)


def analyse(answers: np.ndarray) -> float:
    scores = mokken.prepare(answers, ITEMS).scores
    return float(mokken.analyse(scores, lower_bounds=mokken.ALL_LOWER_BOUNDS).as_dict()["scale"]["h"])


def peak_megabytes(answers: np.ndarray) -> float:
    """Beyond the input."""
    tracemalloc.start()
    analyse(answers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    parser = parser_with_seed(__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[534, 5_000, 50_000, 200_000, 1_000_000])
    parser.add_argument("--r-rows", type=int, default=50_000, help="the largest sample to give R")
    options = parser.parse_args()
    table = []
    for rows in options.rows:
        answers = simulate(rows, options.seed)
        seconds = cpu_seconds(partial(analyse, answers), 5)
        table.append([rows, seconds, peak_megabytes(answers)])
        if rows <= options.r_rows and has_r("mokken"):
            r_seconds, r_h = run_r("mokken", dict(zip(ITEMS, answers.astype(int).T, strict=True)))
            table[-1] += [r_seconds, r_seconds / seconds, abs(r_h - analyse(answers))]
    headers = ["rows", "CPU s", "peak MB", "R, CPU s", "times faster", "difference in H"][: max(map(len, table))]
    print(tabulate(table, headers, floatfmt=("", ".4f", ".1f", ".2f", ".0f", ".0e")))


if __name__ == "__main__":
    main()
