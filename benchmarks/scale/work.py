"""Times the work that grows with the registry: commands, downloads and what a page leaves to a worker."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.scale.actions import Actions
from benchmarks.scale.pages import WHOLE_TABLES, caller_of
from benchmarks.scale.users import Users
from tests.isolation.routes import ADMINISTRATOR, PROJECT_TOKEN, ROUTES
from tests.processes import Home, wait_until

REFITS = {"adjustment": [], "scales": [], "relapse": ["--set", "replicates=20"], "trajectory": []}
EXPORTS = {"visits": ("csv", "parquet", "sav", "dta"), "patients": ("xlsx",)}
UNFINISHED = "jobs_job WHERE queue = 'bulk' AND state IN ('queued', 'running')"


class Cost(NamedTuple):
    seconds: float
    peak_megabytes: float | None = None


Costs = Iterator[tuple[str, Cost]]


def peak_megabytes(process: subprocess.Popen[Any]) -> float:
    """Wait for a process to end. The peak is that of its largest process."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)


def command(home: Home, *arguments: Any) -> Cost:
    started, process = time.perf_counter(), home.start(*arguments)
    megabytes = peak_megabytes(process)
    if process.returncode:
        raise SystemExit(f"{arguments} failed:\n{home.log.read_text()[-2000:]}")
    return Cost(time.perf_counter() - started, megabytes)


def seconds_of(call: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def refits(home: Home) -> Costs:
    for kind, options in REFITS.items():
        yield f"refit {kind}", command(home, "refit", kind, *options)


def commands(home: Home, folder: Path) -> Costs:
    yield "rebuild_worklists", command(home, "rebuild_worklists")
    for table, formats in EXPORTS.items():
        for ending in formats:
            arguments = (table, "--project", "everything", "--output", folder / f"{table}.{ending}")
            yield f"export {table} --project, {ending}", command(home, "export", *arguments)
    for table in ("visits", "phq9"):
        arguments = (table, "--identified", "--output", folder / f"identified-{table}.csv")
        yield f"export {table} --identified", command(home, "export", *arguments)
    with Home(folder / "empty") as empty:
        empty.run("init")
        yield "import that export", command(empty, "import", folder / "identified-phq9.csv", "--create-sites")
    yield "backup", command(home, "backup", folder / "backup")
    with Home(folder / "restored") as restored:
        yield "restore", command(restored, "restore", folder / "backup")
    yield "verify", command(home, "verify")


def downloads(home: Home, users: Users) -> Costs:
    """Each from a new server, whose peak is then its own."""
    wanted = [(caller_of(address, users), address) for address in ROUTES if address.startswith(WHOLE_TABLES)]
    for who, address in [(PROJECT_TOKEN, "/api/v1/visits/?format=csv"), *wanted]:
        server = home.serve("web")
        users.call(PROJECT_TOKEN, "/api/v1/visits/?limit=1")
        seconds = seconds_of(users.download, who, address)
        server.terminate()
        yield address, Cost(seconds, peak_megabytes(server))


def on_a_worker(home: Home, users: Users, versions: dict[str, int]) -> Costs:
    """From the click until the worker has finished, with a form being saved ten times a second meanwhile."""
    home.start("worker", "--queue", "bulk")
    actions, saves = Actions(users), []

    def is_done() -> bool:
        saves.append(seconds_of(actions.save_form))
        return not home.count(UNFINISHED)

    def click(address: str, **fields: str) -> None:
        users.save(address, ADMINISTRATOR, **fields)
        wait_until(is_done, 900)

    for kind, version in versions.items():
        click(f"/models/versions/{version}/withdraw/")
        yield (
            f"activate {kind}, until the worklists are rebuilt",
            Cost(seconds_of(click, f"/models/versions/{version}/activate/")),
        )
    yield "make a snapshot", Cost(seconds_of(lambda: click("/research/{project}/snapshots/", name="timed")))
    yield "the slowest save meanwhile", Cost(max(saves))
