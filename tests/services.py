"""A PostgreSQL and a Redis of our own on loopback, which a test may stop and start.

`python -m tests.services FILE` runs both until it is ended, and writes their DATABASE_URL and REDIS_URL to FILE.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import redis

from tests.processes import free_port, wait_until
from tests.support import require


def find_initdb():
    return shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


def installed():
    return bool(find_initdb() and shutil.which("redis-server"))


class Service:
    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class PostgreSQL(Service):
    def __init__(self, under=None):
        initdb = find_initdb()
        require(initdb, "PostgreSQL's server")
        self.programs = Path(initdb).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="moodbase-postgresql-", dir=under))
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self.port = free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")

    def start(self):
        options = f"-p {self.port} -k {self.folder} -c listen_addresses=127.0.0.1"
        self._run("pg_ctl", "start", "--log", self.folder / "log", "--options", options)

    def kill(self):
        """As in a power cut: no checkpoint, so the next start must recover."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def __exit__(self, *_):
        with suppress(subprocess.CalledProcessError):
            self.kill()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [self.programs / program, "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


class Redis(Service):
    def __init__(self):
        require(shutil.which("redis-server"), "Redis's server")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, cwd=tempfile.gettempdir(), stdout=subprocess.DEVNULL)
        wait_until(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        with suppress(redis.ConnectionError), redis.from_url(self.url) as client:
            return client.ping()
        return False


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with PostgreSQL() as database, Redis() as broker:
        Path(sys.argv[1]).write_text(f"DATABASE_URL={database.url} REDIS_URL={broker.url}\n")
        while True:
            signal.pause()
