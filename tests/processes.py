"""Real moodbase processes on a temporary home, for browser tests, fault tests and the load test."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
import uuid
from contextlib import closing, suppress
from urllib.parse import urlsplit

import psycopg2
import requests

from tests.support import ROOT

SETTINGS = ("DATABASE_URL", "REDIS_URL", "EMAIL_URL", "MOODBASE_URL", "DJANGO_SETTINGS_MODULE")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {condition.__code__}"
        time.sleep(0.1)
    return value


def answers(url):
    try:
        return requests.get(url, timeout=10).ok
    except requests.RequestException:
        return False


def stop(process, how=signal.SIGTERM):
    """End a process that `start` began, with all of its children."""
    if process.poll() is None:
        process.send_signal(how)
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Home:
    """A registry's home. Given a PostgreSQL server it makes a database of its own there; by default, DATABASE_URL's."""

    def __init__(self, folder, *, postgresql=None, redis=None, **environment):
        self.path = folder / "home"
        self.log = folder / "log"
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.processes = []
        self.postgresql = os.environ.get("DATABASE_URL") if postgresql is None else postgresql
        self.environment = {name: value for name, value in os.environ.items() if name not in SETTINGS}
        self.environment |= {"MOODBASE_HOME": str(self.path), "PYTHONUNBUFFERED": "1", **environment}
        if self.postgresql:
            self.database = f"test_{uuid.uuid4().hex}"
            self._administer(f"CREATE DATABASE {self.database}")
            self.environment["DATABASE_URL"] = urlsplit(self.postgresql)._replace(path=self.database).geturl()
            self.environment["REDIS_URL"] = redis or os.environ.get("REDIS_URL", "")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            stop(process, signal.SIGKILL)
        if self.postgresql:
            self._administer(f"DROP DATABASE {self.database} WITH (FORCE)")

    def _administer(self, statement):
        with closing(psycopg2.connect(urlsplit(self.postgresql)._replace(path="postgres").geturl())) as connection:
            connection.autocommit = True
            connection.cursor().execute(statement)

    def _command(self, arguments):
        return [sys.executable, "-m", "moodbase", *map(str, arguments)]

    def run(self, *arguments, check=True):
        """Run a moodbase command to its end."""
        command = self._command(arguments)
        done = subprocess.run(command, env=self.environment, cwd=ROOT, capture_output=True, text=True, timeout=900)
        assert not check or done.returncode == 0, done.stderr
        return done

    def python(self, code):
        """Run code in this registry, with its models imported, and return what it leaves in `result`, as JSON."""
        script = f"result = None\n{code}\nimport json; print(json.dumps(result, default=str))"
        return json.loads(self.run("shell", "--verbosity", 0, "--command", script).stdout.splitlines()[-1])

    def start(self, *arguments, **options):
        """Start a moodbase command in the background. Its output goes to `log`."""
        with self.log.open("a") as log:
            options = {"env": self.environment, "cwd": ROOT, "stdout": log, "stderr": log, **options}
            process = subprocess.Popen(self._command(arguments), start_new_session=True, **options)
        self.processes.append(process)
        return process

    def serve(self, command="serve", *arguments, **options):
        """Start `serve`, or `web` alone, and wait until it answers at `url`."""
        process = self.start(command, "--port", self.port, *arguments, **options)
        wait_until(lambda: process.poll() is not None or answers(f"{self.url}/healthz"))
        assert process.poll() is None, self.log.read_text()
        return process

    def query(self, sql):
        """Run one statement straight on the database, which is quick enough to poll with."""
        if self.postgresql:
            connection = psycopg2.connect(self.environment["DATABASE_URL"])
        else:
            connection = sqlite3.connect(self.path / "registry.sqlite3", timeout=30)
        with closing(connection), connection:
            cursor = connection.cursor()
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def count(self, rows):
        return self.query(f"SELECT count(*) FROM {rows}")[0][0]

    def password_of(self, demo_user):
        return (self.path / "secrets" / f"demo-{demo_user}").read_text()
