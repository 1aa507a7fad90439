"""Times every interface on simulated registries of growing size, as users call it.

It uses SQLite, or PostgreSQL and Redis when DATABASE_URL and REDIS_URL are set. Needs a Unix.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tabulate import tabulate

from benchmarks.scale.pages import BASELINE, Users, time_pages
from tests.processes import Home

REFITS = {"adjustment": [], "scales": [], "relapse": ["--set", "replicates=20"], "trajectory": []}
ACTIVATE = """
from refits.versions import activate, latest_version
for kind in {kinds}:
    if (version := latest_version(kind)) and not version.why_unusable:
        activate(version, by=None)
"""
Cost = tuple[float, float]


def peak_megabytes(process: subprocess.Popen[Any]) -> float:
    """Wait for a process to end."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)


def command(home: Home, *arguments: Any) -> Cost:
    """Seconds by the clock, and peak megabytes."""
    started, process = time.perf_counter(), home.start(*arguments)
    megabytes = peak_megabytes(process)
    if process.returncode:
        raise SystemExit(f"{arguments} failed:\n{home.log.read_text()[-2000:]}")
    return time.perf_counter() - started, megabytes


def measure(folder: Path, responses: int, seed: int) -> tuple[dict[str, float], dict[str, Cost]]:
    with Home(folder / "registry") as home, Home(folder / "empty") as empty, Home(folder / "restored") as restored:
        home.run("init"), empty.run("init")
        keys = home.python(f"from benchmarks.scale.building import build; result = build({responses}, {seed})")
        costs = {f"refit {kind}": command(home, "refit", kind, *options) for kind, options in REFITS.items()}
        home.python(ACTIVATE.format(kinds=list(REFITS)) + "from jobs.work import work_off; work_off()")
        costs["rebuild the worklists"] = command(home, "rebuild_worklists")
        visits, forms, backup = folder / "visits.csv", folder / "phq9.csv", folder / "backup"
        costs["export visits --identified"] = command(home, "export", "visits", "--identified", "--output", visits)
        for ending in ("csv", "parquet"):
            arguments = ("visits", "--project", "bench", "--output", folder / f"research.{ending}")
            costs[f"export visits --project, {ending}"] = command(home, "export", *arguments)
        costs["export phq9 --identified"] = command(home, "export", "phq9", "--identified", "--output", forms)
        costs["import that export"] = command(empty, "import", forms, "--create-sites")
        costs["backup"] = command(home, "backup", backup)
        costs["restore"] = command(restored, "restore", backup)
        costs["verify"] = command(home, "verify")

        server = home.serve("web")
        users = Users(home.url, keys)
        pages = time_pages(users)
        started = time.perf_counter()
        users.call("project", "/api/v1/visits/?format=csv")
        seconds = time.perf_counter() - started
        server.terminate()
        costs["visits as CSV over HTTP (the server's peak)"] = seconds, peak_megabytes(server)
    return pages, costs


def start_up() -> list[tuple[str, float]]:
    sample_size = ["analyse", "sample-size", "--parameters", "8", "--prevalence", "0.2", "--cox-snell", "0.0945"]
    calls = {
        "import Django and numpy": ["-c", "import django.core.management, numpy"],
        "moodbase --help": ["-m", "moodbase", "--help"],
        "moodbase analyse sample-size": ["-m", "moodbase", *sample_size],
    }

    def milliseconds(arguments: list[str]) -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        return 1000 * (time.perf_counter() - started)

    return [(name, min(milliseconds(arguments) for _ in range(5))) for name, arguments in calls.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("responses", type=int, nargs="*", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    results = []
    for responses in options.responses:
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(Path(folder), responses, options.seed))
    pages, costs = zip(*results, strict=True)
    sizes = [f"{responses:,}" for responses in options.responses]

    print(f"{'PostgreSQL' if os.environ.get('DATABASE_URL') else 'SQLite'}, seed {options.seed}\n")
    rows = [
        (name, *(each[name] for each in pages), largest / pages[0][name], largest / pages[-1][BASELINE])
        for name, largest in pages[-1].items()
    ]
    print(tabulate(rows, ["Page, ms", *sizes, "Last ÷ first", "Last ÷ lightest"], "github", floatfmt=".1f"), "\n")
    rows = [
        (name, *(each[name][0] for each in costs), seconds / costs[-2:][0][name][0], round(megabytes))
        for name, (seconds, megabytes) in costs[-1].items()
    ]
    print(tabulate(rows, ["Command, s", *sizes, "Last ÷ previous", "Peak MB"], "github", floatfmt=".1f"), "\n")
    print(tabulate(start_up(), ["Start-up", "ms"], "github", floatfmt=".0f"))


if __name__ == "__main__":
    main()
