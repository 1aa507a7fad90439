"""Runs every benchmark in turn: the interfaces on each database that is installed, then the comparisons with peers."""

import os
import subprocess
import sys

from tests.services import PostgreSQL, Redis, installed

BESIDE_PEERS = ("starting", "importing", "exporting", "sem", "mokken", "prognosis", "trajectory")


def run(name: str, *arguments: str, **environment: str) -> None:
    print(f"\n== {name}", flush=True)
    inherited = {key: value for key, value in os.environ.items() if key not in ("DATABASE_URL", "REDIS_URL")}
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], env=inherited | environment, check=True)


run("scale", *sys.argv[1:])
if installed():
    with PostgreSQL() as database, Redis() as broker:
        run("scale", *sys.argv[1:], DATABASE_URL=database.url, REDIS_URL=broker.url)
else:
    print("\nPostgreSQL or Redis is not installed, so only SQLite was measured.")
for name in BESIDE_PEERS:
    run(name)
