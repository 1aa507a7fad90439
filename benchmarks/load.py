"""Fifty users enter and read on loopback, during imports and refits. It fails on any error or lost write.

It serves a simulated registry of its own: on SQLite, or on PostgreSQL and Redis when their URLs are set.
"""

import argparse
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import requests
from tabulate import tabulate

from tests.clerk import Clerk, discrepancies, hire
from tests.processes import Home

MOST_SECONDS, MOST_USERS = 3600, 200
IMPORTED_PATIENTS, IMPORTED_VISITS = 2000, 10
LONGEST_PAUSE_SECONDS = 1


class Trial:
    def __init__(self, home: Home, seconds: float) -> None:
        self.home = home
        self.site, self.patients = home.python(
            "site = User.objects.get(username='user-0').memberships.get().site\n"
            "result = site.code, list(Patient.objects.filter(site=site).values_list('pk', flat=True))"
        )
        self.timings: dict[str, list[float]] = defaultdict(list)
        self.errors: list[str] = []
        self.ends = time.monotonic() + seconds

    def timed(self, name: str, action: Callable[[], object]) -> None:
        started = time.monotonic()
        try:
            action()
        except (requests.RequestException, AssertionError) as error:
            self.errors.append(f"{name}: {error}")
        else:
            self.timings[name].append(time.monotonic() - started)

    def work_in_clinic(self, clerk: Clerk) -> None:
        chance = random.Random(clerk.patient)
        while time.monotonic() < self.ends:
            for name, action in {
                "Home page": partial(clerk.get, "/"),
                "Patient list": partial(clerk.get, "/patients/"),
                "Chart": partial(clerk.get, f"/patients/{chance.choice(self.patients)}/chart/"),
                "Open the form": clerk.open_form,
                "Save": partial(clerk.save, self_harm=int(chance.random() < 0.05)),
            }.items():
                time.sleep(chance.uniform(0, LONGEST_PAUSE_SECONDS))
                self.timed(name, action)

    def keep_importing(self, folder: Path) -> int:
        """Return how many rows were imported."""
        random_answers, files = np.random.default_rng(0).integers, 0
        while time.monotonic() < self.ends:
            files += 1
            rows = [
                f"LOAD-{files}-{patient},{date(2022, 1, 1) + timedelta(30 * visit)},"
                + ",".join(map(str, random_answers(4, size=9)))
                for patient in range(IMPORTED_PATIENTS)
                for visit in range(IMPORTED_VISITS)
            ]
            header = "patient_id,date," + ",".join(f"phq{item}" for item in range(1, 10))
            (folder / "visits.csv").write_text("\n".join([header, *rows]))
            command = partial(self.home.run, "import", folder / "visits.csv", "--site", self.site)
            self.timed(f"Import of {len(rows):,} rows", command)
            time.sleep(5)
        return files * IMPORTED_PATIENTS * IMPORTED_VISITS

    def keep_refitting(self) -> None:
        for arguments in cycle([["relapse", "--set", "replicates=20"], ["adjustment"], ["trajectory"], ["scales"]]):
            if time.monotonic() > self.ends:
                return
            self.timed(f"Refit: {arguments[0]}", partial(self.home.run, "refit", *arguments))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120, choices=range(1, MOST_SECONDS + 1), metavar="N")
    parser.add_argument("--users", type=int, default=50, choices=range(1, MOST_USERS + 1), metavar="N")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Home(Path(folder)) as home:
        home.run("demo", "--patients", 3000, "--no-serve")
        clerks = hire(home, [f"user-{number}" for number in range(options.users)])
        home.serve()
        responses_before = home.count("registry_response")
        trial = Trial(home, options.seconds)
        with ThreadPoolExecutor(len(clerks) + 2) as pool:
            importing, refitting = pool.submit(trial.keep_importing, Path(folder)), pool.submit(trial.keep_refitting)
            list(pool.map(trial.work_in_clinic, clerks))
            imported, _ = importing.result(), refitting.result()
        lost, surplus = discrepancies(home, clerks)
        saved = sum(len(clerk.acknowledged) for clerk in clerks)
        unaccounted = home.count("registry_response") - responses_before - saved - imported
        trial.errors += [line for line in home.log.read_text().splitlines() if " ERROR " in line]
        trial.timed("Verify", partial(home.run, "verify"))

    print(f"{options.users} users for {options.seconds} s on {'PostgreSQL' if home.postgresql else 'SQLite'}")
    table = [
        (name, len(each), *1000 * np.quantile(each, [0.5, 0.95, 1])) for name, each in sorted(trial.timings.items())
    ]
    print(tabulate(table, ["", "Done", "Median ms", "95% ms", "Worst ms"], floatfmt=".0f"))
    print(f"{saved:,} saves and {imported:,} imported rows: {len(lost)} lost, {len(surplus)} doubled, ", end="")
    print(f"{unaccounted} unaccounted for; {len(trial.errors)} errors", *trial.errors[:20], sep="\n")
    raise SystemExit(bool(trial.errors or lost or surplus or unaccounted))


if __name__ == "__main__":
    main()
