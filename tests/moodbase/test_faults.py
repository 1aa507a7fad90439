"""Real processes are killed, cut off and starved. With DATABASE_URL set, on a PostgreSQL and a Redis of their own."""

import csv
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest
import requests

from exchange.exporting.people import PATIENTS_PER_GROUP
from tests.clerk import discrepancies, hire
from tests.processes import Home, answers, free_port, stop, wait_until
from tests.services import PostgreSQL, Redis
from tests.support import require

pytestmark = pytest.mark.faults

ON_POSTGRESQL = bool(os.environ.get("DATABASE_URL"))
REPLICATES = 60
# More than an export scores at a time.
PATIENTS = PATIENTS_PER_GROUP + 300


@pytest.fixture(scope="module")
def disk():
    """A small file system where one may be mounted, and otherwise an ordinary folder."""
    with tempfile.TemporaryDirectory(prefix="moodbase-faults-") as folder:
        mounted = subprocess.getstatusoutput(f"mount -t tmpfs -o size=400m tmpfs {folder}")[0] == 0
        yield Path(folder)
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(scope="module")
def home(disk):
    with ExitStack() as stack:
        database = stack.enter_context(PostgreSQL(disk)) if ON_POSTGRESQL else None
        broker = stack.enter_context(Redis()) if ON_POSTGRESQL else None
        urls = {"postgresql": database.url, "redis": broker.url} if ON_POSTGRESQL else {}
        home = stack.enter_context(Home(disk, MOODBASE_LEASE_SECONDS="4", **urls))
        home.database_server, home.broker = database, broker
        home.run("demo", "--patients", PATIENTS, "--no-serve")
        home.clerks = hire(home, [f"clerk-{number}" for number in range(7)])
        home.server = home.serve("serve", "--workers", 2)
        yield home
        assert "Familyname" not in home.log.read_text()


def assert_nothing_lost_or_doubled(home, *clerks):
    assert discrepancies(home, clerks) == ([], [])


def save_until_refused(clerk):
    with pytest.raises(requests.RequestException):
        for _ in range(2000):
            clerk.save()


def emails(home):
    return len(list((home.path / "mail").glob("*")))


def assert_an_alert_is_emailed(home, clerk):
    before = emails(home)
    clerk.save(self_harm=1)
    wait_until(lambda: emails(home) > before)


def test_the_web_process_is_killed_during_saves(home):
    clerks, port = [home.clerks.pop() for _ in range(3)], free_port()
    web = home.start("web", "--port", port)
    wait_until(lambda: answers(f"http://127.0.0.1:{port}/healthz"))
    with ThreadPoolExecutor() as pool:
        for clerk in clerks:
            clerk.url = f"http://127.0.0.1:{port}"
        saving = pool.map(save_until_refused, clerks)
        wait_until(lambda: sum(len(clerk.acknowledged) for clerk in clerks) >= 15)
        stop(web, signal.SIGKILL)
        list(saving)
    for clerk in clerks:
        # Whether the last form got through is unknown, so its user sends it again.
        clerk.url = home.url
        clerk.save()
    assert_nothing_lost_or_doubled(home, *clerks)


def test_a_worker_is_killed_during_a_refit(home):
    options = {"replicates": REPLICATES}
    start = f"from refits.runs import start_run; result = start_run('relapse', options={options}).job_id"
    [(worker,)] = wait_until(lambda: home.query("SELECT name FROM jobs_heartbeat WHERE role = 'bulk'"))
    job = home.python(start)
    chunks = f"jobs_job WHERE parent_id = {job} AND"
    wait_until(lambda: home.count(f"{chunks} state = 'done'") and home.count(f"{chunks} state = 'running'"))
    os.killpg(int(worker.rpartition(":")[2]), signal.SIGKILL)
    done = home.query(f"SELECT id, attempt FROM {chunks} state = 'done'")

    finished = "SELECT parameters_json, report_json FROM refits_version v JOIN refits_run r ON r.version_id = v.id"
    [resumed] = wait_until(lambda: home.query(f"{finished} WHERE job_id = {job}"))
    assert home.count(f"{chunks} crashes > 0")
    assert set(done) <= set(home.query(f"SELECT id, attempt FROM {chunks} state = 'done'"))
    undisturbed = json.loads(home.run("refit", "relapse", "--set", f"replicates={REPLICATES}", "--json").stdout)
    assert [undisturbed["parameters"], undisturbed["report"]] == [json.loads(text) for text in resumed]


@contextmanager
def broker_down(home):
    if ON_POSTGRESQL:
        home.broker.kill()
        yield
        home.broker.start()
    else:
        with closing(sqlite3.connect(home.path / "broker.sqlite3", timeout=30)) as broker:
            broker.execute("BEGIN EXCLUSIVE")
            yield


def test_the_broker_is_down(home):
    clerk = home.clerks.pop()
    wait_until(lambda: not home.count("jobs_email"))
    before = emails(home)
    with broker_down(home):
        time.sleep(1)
        clerk.save(self_harm=2)
        assert "Familyname" in clerk.get("/alerts/").text
        wait_until(lambda: "The broker is not available" in home.log.read_text())
        assert emails(home) == before
    wait_until(lambda: emails(home) > before)
    assert_nothing_lost_or_doubled(home, clerk)


@pytest.mark.postgresql
def test_the_database_is_restarted(home):
    clerk = home.clerks.pop()
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(save_until_refused, clerk)
        wait_until(lambda: len(clerk.acknowledged) >= 3)
        home.database_server.kill()
        saving.result()
    assert requests.get(f"{home.url}/healthz").status_code == 503
    wait_until(lambda: "Periodic tasks will wait" in home.log.read_text())
    home.database_server.start()
    clerk.save()
    assert_an_alert_is_emailed(home, clerk)
    assert_nothing_lost_or_doubled(home, clerk)


def test_the_disk_is_full(home, disk):
    require(disk.is_mount(), "leave to mount a small file system")
    clerk = home.clerks.pop()
    if not ON_POSTGRESQL:
        # Otherwise there is room for many saves in the log's file.
        home.query("PRAGMA wal_checkpoint(TRUNCATE)")
    with tempfile.TemporaryFile(dir=disk, buffering=0) as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(disk).free - 2**20)
        filler.seek(0, os.SEEK_END)
        with suppress(OSError):
            while True:
                filler.write(bytes(4096))
        save_until_refused(clerk)
        assert home.run("backup", disk / "backup.zip", check=False).returncode
    assert not list(disk.glob("*backup*")) + list(disk.glob(".moodbase*"))
    assert_nothing_lost_or_doubled(home, clerk)
    assert_an_alert_is_emailed(home, clerk)
    home.run("verify")


def test_two_schedulers_run_at_once(home):
    second = [home.start("scheduler"), home.start("worker", "--queue", "urgent")]
    wait_until(lambda: home.count(f"jobs_heartbeat WHERE name LIKE '%:{second[1].pid}'"))
    task = "handler = 'jobs.schedule.tidy'"
    [(last_job,)] = home.query("SELECT max(id) FROM jobs_job")
    home.query(f"UPDATE jobs_schedule SET due_at = '2000-01-01 00:00:00' WHERE {task}")
    wait_until(lambda: home.count(f"jobs_job WHERE {task} AND id > {last_job}"))
    ticks = set()
    wait_until(
        lambda: ticks.update(home.query("SELECT at FROM jobs_heartbeat WHERE role = 'scheduler'")) or len(ticks) > 4
    )
    assert home.count(f"jobs_job WHERE {task} AND id > {last_job}") == 1
    assert all(process.poll() is None for process in second)
    for process in second:
        stop(process, signal.SIGKILL)


def test_a_version_is_activated_during_an_export(home):
    home.python(
        "from tests.factories import *\n"
        "last = make_patient(make_site('ZZZ'))\n"
        "add_detail(last, 'condition', 'ms', '2020-01-01')\n"
        "add_response(last, 'phq9', '2024-01-01', [1] * 8 + [0])"
    )
    export = home.start("export", "visits", "--identified", stdout=subprocess.PIPE, text=True)
    with export.stdout:
        rows = csv.DictReader(export.stdout)
        # The export now waits on a full pipe, with its last patients still to be scored.
        first = next(rows)
        assert json.loads(home.run("refit", "adjustment", "--json").stdout)["active"]
        during = [first, *rows]
    assert export.wait() == 0
    assert {row["phq9_adjusted_version"] for row in during} == {"", "1"}
    assert (during[-1]["site"], during[-1]["phq9_adjusted_version"]) == ("ZZZ", "1")
