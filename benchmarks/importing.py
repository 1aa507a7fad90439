"""Times `moodbase import` on simulated responses, beside Django's `bulk_create` storing the same rows.

The import is the whole command: it starts, reads a CSV file, enrols the patients, validates, stores and audits.
`bulk_create` is given its patients and its rows ready made, and is timed building the objects and inserting them in
one transaction. With DATABASE_URL set, both sides get a new database on that PostgreSQL server.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

from tests.processes import Home

VISITS_PER_PATIENT = 5
SITES = 10

BULK_CREATE = """
import csv, time
from datetime import date
from django.db import transaction

change = ChangeSet.objects.create(source="import")
site = Site.objects.create(code="A", name="A")
with open({path!r}) as file:
    rows = list(csv.reader(file))[1:]
names = sorted({{row[1] for row in rows}})
patients = Patient.objects.bulk_create(Patient(site=site, enrolment=change) for _ in names)
ids = {{name: patient.pk for name, patient in zip(names, patients)}}
ready = [
    (ids[row[1]], instrument, date.fromisoformat(row[2]), "".join(answers) + blanks)
    for row in rows
    for instrument, answers, blanks in (("phq9", row[3:12], "..."), ("gad7", row[12:], ".."))
]
ready.sort()
wall, cpu = time.perf_counter(), time.process_time()
with transaction.atomic():
    for start in range(0, len(ready), 10_000):
        Response.objects.bulk_create(
            Response(patient_id=patient, change_id=change.pk, instrument=instrument, taken_on=day, packed=packed)
            for patient, instrument, day, packed in ready[start : start + 10_000]
        )
result = [time.perf_counter() - wall, time.process_time() - cpu]
"""


def write_visits(path: Path, visits: int) -> None:
    """A PHQ-9 and a GAD-7 at each visit, in order of date as a clinic's log has them."""
    random = np.random.default_rng(1)
    patients = np.arange(visits) // VISITS_PER_PATIENT
    days = (
        np.datetime64("2015-01-01") + np.arange(visits) % VISITS_PER_PATIENT * 400 + random.integers(400, size=visits)
    )
    answers = random.binomial(3, random.beta(1.2, 3, size=(visits, 1)), size=(visits, 16))
    items = [f"phq{n}" for n in range(1, 10)] + [f"gad{n}" for n in range(1, 8)]
    with path.open("w") as file:
        print("site", "patient_id", "date", *items, sep=",", file=file)
        for at in np.argsort(days).tolist():
            print(f"S{patients[at] % SITES},{patients[at]:07},{days[at]}", *answers[at].tolist(), sep=",", file=file)


def time_import(home: Home, path: Path) -> list[float]:
    started = time.perf_counter()
    _, status, usage = os.wait4(home.start("import", path, "--create-sites").pid, 0)
    if status:
        raise SystemExit(home.log.read_text())
    return [time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--responses", type=int, default=1_000_000)
    responses = parser.parse_args().responses
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = folder / "visits.csv"
        write_visits(path, responses // 2)
        with Home(folder / "ours") as home:
            home.run("init")
            rows = [["moodbase import", *time_import(home, path)], ["the same file again", *time_import(home, path)]]
        with Home(folder / "theirs") as home:
            home.run("init")
            rows.append(["bulk_create", *home.python(BULK_CREATE.format(path=str(path)))])
    print(f"{responses:,} simulated responses on {'PostgreSQL' if os.environ.get('DATABASE_URL') else 'SQLite'}")
    print(tabulate(rows, ["", "Wall, s", "CPU, s", "Peak memory, MB"], floatfmt=".1f"))


if __name__ == "__main__":
    main()
