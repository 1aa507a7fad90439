"""Times the SEM engine on a simulated MS cohort, beside lavaan and semopy where they are installed.

Each figure is the median CPU time on one thread, from columns in memory and a model's text to estimates, standard
errors and fit indices. Nothing is kept from one repeat to the next. Start-up and file reading are left out.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from moodbase.analyse.reading import read_data
from scoring.adjustment.declaration import parse_declaration
from scoring.adjustment.study import Study
from scoring.psychometrics.sem import Sample, Table, fit_ml, fit_wlsmv, parse_model

ROOT = Path(__file__).resolve().parent.parent
COHORT = ROOT / "tests/scoring/data/ms_simulated.csv"
DECLARATION = parse_declaration("phq9-ms", (ROOT / "scoring/adjustment/declared/phq9-ms.toml").read_text("utf-8"))
FINAL = DECLARATION.mimic(DECLARATION.dropped)
REGRESSED = "\n".join(line for line in DECLARATION.mimic("E", regressed=True).splitlines() if "0*" not in line)
LARGE = 100_000

SEMOPY = """
import json, statistics, sys, time
import pandas, semopy
data, times = pandas.read_csv(sys.argv[1]), {}
for name, text in json.loads(sys.argv[2]).items():
    runs = []
    for _ in range(11):
        started = time.process_time()
        semopy.Model(text).fit(data)
        runs.append(time.process_time() - started)
    times[name] = statistics.median(runs)
print(json.dumps(times))
"""


def whole_paper(table: Table) -> None:
    """Tables 2 to 4, the five invariance tests, and the factor scores with their transform."""
    study = Study(DECLARATION, table)
    parts = [study.dimensions(), study.overlap(), study.estimates(), study.invariance(), study.scores()]
    if "failed" in str(parts):
        raise SystemExit("An analysis failed, so its time would mean nothing.")


def robust(table: Table) -> None:
    model = parse_model(FINAL)
    fit = fit_ml(model, Sample.of(table, model.observed), robust=True)
    _ = fit.summary(), fit.parameters


def ordinal(table: Table) -> None:
    model = parse_model(REGRESSED)
    fit_wlsmv(model, Sample.of(table, model.observed))


def plain(table: Table, text: str) -> None:
    """Estimates alone, which is all that semopy's `fit` gives."""
    model = parse_model(text)
    fit_ml(model, Sample.of(table, model.observed))


def seconds(work: Callable[[], None]) -> float:
    runs = []
    for _ in range(11):
        started = time.process_time()
        work()
        runs.append(time.process_time() - started)
    return float(np.median(runs))


def peer(command: list[str], probe: list[str]) -> dict[str, float]:
    if not shutil.which(command[0]) or subprocess.run([command[0], *probe], capture_output=True).returncode:
        return {}
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--semopy", default=sys.executable, metavar="PYTHON", help="an interpreter that has semopy")
    options = parser.parse_args()
    data = read_data(COHORT)
    table = {name: data.numbers(name) if data.is_numeric(name) else data.text(name) for name in data.names}
    rows = np.random.default_rng(1).integers(len(data), size=LARGE)
    large = {name: column[rows] for name, column in table.items()}
    plain_models = {"ML, final model": REGRESSED, "ML, one factor": DECLARATION.one_factor()}
    work = {
        "the whole paper": lambda: whole_paper(table),
        "MLR, 3,507 rows": lambda: robust(table),
        "MLR, 100,000 rows": lambda: robust(large),
        "WLSMV, 3,507 rows": lambda: ordinal(table),
        **{name: lambda text=text: plain(table, text) for name, text in plain_models.items()},
    }
    with threadpool_limits(1):
        ours = {name: seconds(each) for name, each in work.items()}

    script = Path(__file__).with_suffix(".R")
    peers = {
        "lavaan": peer(["Rscript", str(script), str(COHORT)], ["-e", "library(lavaan)"]),
        "semopy": peer([options.semopy, "-c", SEMOPY, str(COHORT), json.dumps(plain_models)], ["-c", "import semopy"]),
    }
    theirs = {
        name: [package, taken, taken / ours[name]] for package, times in peers.items() for name, taken in times.items()
    }
    lines = [[name, taken, *theirs.get(name, [None] * 3)] for name, taken in ours.items()]
    print(tabulate(lines, ["", "CPU s", "peer", "its CPU s", "times faster"], floatfmt=("", ".4f", "", ".4f", ".1f")))


if __name__ == "__main__":
    main()
