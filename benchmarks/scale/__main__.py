"""Times every interface on simulated registries of growing size, as users call it.

It uses SQLite, or PostgreSQL and Redis when DATABASE_URL and REDIS_URL are set. Needs a Unix.
"""

import argparse
import os
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks.scale import work
from benchmarks.scale.pages import BASELINE, time_pages
from benchmarks.scale.users import Users
from tests.processes import Home

ACTIVATE = """
from jobs.work import work_off
from refits.models import Run
from refits.versions import activate, latest_version
usable = {{kind: version for kind in {kinds} if (version := latest_version(kind)) and not version.why_unusable}}
for version in usable.values():
    activate(version, by=None)
work_off()
result = {{kind: version.pk for kind, version in usable.items()}}, Run.objects.get(version=usable["scales"]).pk
"""


def measure(folder: Path, responses: int, seed: int) -> tuple[dict[str, float], dict[str, work.Cost]]:
    with Home(folder / "registry") as home:
        home.run("init")
        keys = home.python(f"from benchmarks.scale.building import build; result = build({responses}, {seed})")
        costs = dict(work.refits(home))
        versions, run = home.python(ACTIVATE.format(kinds=list(work.REFITS)))
        keys["objects"] |= {"version": versions["scales"], "run": run}
        costs.update(work.commands(home, folder))

        server = home.serve("web")
        users = Users(home.url, keys)
        pages = time_pages(users)
        costs.update(work.on_a_worker(home, users, versions))
        server.terminate()
        costs["the web server, over all the pages"] = work.Cost(float("nan"), work.peak_megabytes(server))
        costs.update(work.downloads(home, users))
    return pages, costs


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
    print(tabulate(rows, ["Page, ms", *sizes, "Last ÷ first", "Last ÷ lightest"], "github", floatfmt=".2f"), "\n")
    rows = []
    for name, (last, megabytes) in costs[-1].items():
        # A small registry has no usable relapse model to activate.
        seconds = [each[name].seconds if name in each else float("nan") for each in costs]
        rows.append((name, *seconds, last / seconds[-2:][0], megabytes and round(megabytes)))
    print(
        tabulate(rows, ["Work, s", *sizes, "Last ÷ previous", "Peak MB"], "github", floatfmt=".2f").replace(
            "nan", "   "
        )
    )


if __name__ == "__main__":
    main()
