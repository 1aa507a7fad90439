"""Times the SEM engine on a simulated MS cohort, beside lavaan and semopy where they are installed.

Each figure is the median CPU time on one thread, from columns in memory and a model's text to estimates, standard
errors and fit indices. Nothing is kept from one repeat to the next. Start-up and file reading are left out.
The seed draws the rows, with replacement, from the cohort that the tests use.
"""

import json
import sys
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmarks.peers import cpu_seconds, has_r, parser_with_seed, run_peer, run_r, succeeds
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


def main() -> None:
    parser = parser_with_seed(__doc__)
    parser.add_argument("--semopy", default=sys.executable, metavar="PYTHON", help="an interpreter that has semopy")
    options = parser.parse_args()
    data = read_data(COHORT)
    cohort = {name: data.numbers(name) if data.is_numeric(name) else data.text(name) for name in data.names}
    random = np.random.default_rng(options.seed)
    table, large = (
        {name: column[rows] for name, column in cohort.items()}
        for rows in (random.integers(len(data), size=size) for size in (len(data), LARGE))
    )
    plain_models = {"ML, final model": REGRESSED, "ML, one factor": DECLARATION.one_factor()}
    work = {
        "the whole paper": lambda: whole_paper(table),
        "MLR, 3,507 rows": lambda: robust(table),
        "MLR, 100,000 rows": lambda: robust(large),
        "WLSMV, 3,507 rows": lambda: ordinal(table),
        **{name: lambda text=text: plain(table, text) for name, text in plain_models.items()},
    }
    ours = {name: cpu_seconds(each, 11) for name, each in work.items()}

    peers = {}
    if has_r("lavaan"):
        peers["lavaan"] = run_r("sem", table)
    if succeeds(options.semopy, "-c", "import semopy"):
        peers["semopy"] = run_peer([options.semopy, "-c", SEMOPY], table, json.dumps(plain_models))
    theirs = {
        name: [package, taken, taken / ours[name]] for package, times in peers.items() for name, taken in times.items()
    }
    lines = [[name, taken, *theirs.get(name, [None] * 3)] for name, taken in ours.items()]
    print(tabulate(lines, ["", "CPU s", "peer", "its CPU s", "times faster"], floatfmt=("", ".4f", "", ".4f", ".1f")))


if __name__ == "__main__":
    main()
