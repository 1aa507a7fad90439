"""Times a project's downloads over HTTP, beside a stock DRF ModelSerializer giving the raw responses.

The downloads come from `moodbase web`, de-identified, scored and adjusted; their CPU time and peak memory are the
server's, read from Linux's /proc. The serializer is spared HTTP: it renders pages of 10,000 rows in one process.
Every patient consents, so both sides give the same responses.
With DATABASE_URL set, the registry is a new database on that PostgreSQL server.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests
from tabulate import tabulate

from registry.instruments import INSTRUMENTS
from tests.processes import Home, stop

BUILD = """
from datetime import date
from benchmarks.scale.building import build
from exchange.exporting.projects import approve_project
from exchange.exporting.tokens import issue_token
from refits.runs import refit_now
from refits.versions import activate
from django.utils import timezone
from registry.models import Source
from registry.writing import DetailRow, change

build({responses}, seed=11)
member = User.objects.get(username="researcher")
terms = dict(members=[member], sites=Site.objects.all(), ends_on=date.max, live=True, by=None)
project = approve_project(name="downloads", title="Downloads", **terms)
result = issue_token(owner=member, name="downloads", project=project)[1]
everyone = Patient.objects.enrolled().values_list("pk", flat=True)
with change(by=None, source=Source.SIMULATION) as draft:
    draft.add_details([DetailRow(pk, "research", "yes", timezone.localdate()) for pk in everyone])
activate(refit_now("adjustment").version, by=None)
"""

SNAPSHOT = """
import time
from exchange.exporting.snapshots import request_snapshot
from jobs.work import work_until_finished

wall, cpu = time.perf_counter(), time.process_time()
work_until_finished(request_snapshot(Project.objects.get(name="downloads"), name="first", by=None).job)
result = [time.perf_counter() - wall, time.process_time() - cpu]
"""

SERIALIZER = """
import time
from rest_framework.renderers import JSONRenderer
from rest_framework.serializers import ModelSerializer

class Stock(ModelSerializer):
    class Meta:
        model = Response
        fields = "__all__"

wall, cpu, last = time.perf_counter(), time.process_time(), 0
while page := Stock(Response.objects.filter(pk__gt=last).order_by("pk")[:10_000], many=True).data:
    JSONRenderer().render(page)
    last = page[-1]["id"]
result = [time.perf_counter() - wall, time.process_time() - cpu]
"""

DOWNLOADS = {
    "visits, CSV": ["visits/?format=csv"],
    "every instrument's items, CSV": [f"{key}/?format=csv" for key in INSTRUMENTS],
    "visits, Parquet": ["visits/?format=parquet"],
    "visits from the snapshot, CSV": ["visits/?format=csv&snapshot=first"],
    "every instrument's items from the snapshot, CSV": [f"{key}/?format=csv&snapshot=first" for key in INSTRUMENTS],
}
WHOLE_FILES = {f"visits, {ending}": [f"visits/?format={ending}"] for ending in ("sav", "dta", "xlsx")}


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def time_download(home: Home, token: str, paths: list[str]) -> list[float]:
    def fetch(path: str) -> int:
        with requests.get(
            f"{home.url}/api/v1/{path}", headers={"Authorization": f"Bearer {token}"}, stream=True
        ) as answer:
            answer.raise_for_status()
            return sum(map(len, answer.iter_content(1 << 20)))

    server = home.serve("web")
    fetch("visits/?limit=1")
    wall, cpu = time.perf_counter(), cpu_seconds(server.pid)
    size = sum(map(fetch, paths))
    spent = [time.perf_counter() - wall, cpu_seconds(server.pid) - cpu]
    peak = int(Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    stop(server)
    return [*spent, peak / 1024, size / 1e6]


def measure(responses: int, downloads: dict[str, list[str]]) -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as folder, Home(Path(folder)) as home:
        home.run("init")
        token = home.python(BUILD.format(responses=responses))
        stock = home.python(SERIALIZER)
        yield [responses, "stock ModelSerializer", *stock]
        yield [responses, "making a snapshot of every table", *home.python(SNAPSHOT)]
        for name, paths in downloads.items():
            cost = time_download(home, token, paths)
            yield [responses, name, *cost, stock[0] / cost[0], stock[1] / cost[1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--responses", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--whole-files", action="store_true", help="also time SPSS, Stata and Excel")
    options = parser.parse_args()
    downloads = DOWNLOADS | (WHOLE_FILES if options.whole_files else {})
    rows = [row for responses in options.responses for row in measure(responses, downloads)]
    print(f"Simulated responses on {'PostgreSQL' if os.environ.get('DATABASE_URL') else 'SQLite'}")
    headers = ["Responses", "", "Wall, s", "CPU, s", "Peak memory, MB", "Size, MB", "Times as fast: wall", "CPU"]
    print(tabulate([row + [None] * (len(headers) - len(row)) for row in rows], headers, floatfmt=".1f", intfmt=","))


if __name__ == "__main__":
    main()
