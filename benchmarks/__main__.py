"""Runs every benchmark in turn: the interfaces on each database that is installed, then the comparisons with peers."""

import os
import subprocess
import sys

from benchmarks.peers import parser_with_seed
from tests.services import PostgreSQL, Redis, installed

SEED = ("--seed", str(parser_with_seed(__doc__).parse_args().seed))


def run(name: str, *arguments: str, **environment: str) -> None:
    print(f"\n== {name}", flush=True)
    inherited = {key: value for key, value in os.environ.items() if key not in ("DATABASE_URL", "REDIS_URL")}
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], env=inherited | environment, check=True)


def on_a_database(**environment: str) -> None:
    run("scale", *SEED, **environment)
    run("importing", **environment)
    run("exporting", "--responses", "1000000", **environment)


if installed():
    with PostgreSQL() as database, Redis() as broker:
        on_a_database(DATABASE_URL=database.url, REDIS_URL=broker.url)
else:
    print("PostgreSQL or Redis is not installed, so only SQLite is measured.")
on_a_database()
for engine in ("sem", "mokken", "prognosis", "trajectory"):
    run(engine, *SEED)
run("starting")
