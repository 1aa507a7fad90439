"""What the benchmarks of the engines share: a seed, a clock, and R."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def parser_with_seed(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seed", type=int, default=1, help="for the simulated data")
    return parser


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median, on one thread."""
    taken = []
    with threadpool_limits(1):
        for _ in range(repeats):
            started = time.process_time()
            work()
            taken.append(time.process_time() - started)
    return float(np.median(taken))


def succeeds(*command: str) -> bool:
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0


@cache
def has_r(*packages: str) -> bool:
    return succeeds("Rscript", "-e", "; ".join(f"library({package})" for package in ("stats", *packages)))


def run_peer(command: list[str], columns: Mapping[str, np.ndarray], *arguments: object) -> Any:
    """Run a peer on these columns, which it gets as a CSV file before its other arguments. Its last line is JSON."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.csv")
        pd.DataFrame(dict(columns)).to_csv(data, index=False)
        whole = [*command, str(data), *map(str, arguments)]
        printed = subprocess.run(whole, stdout=subprocess.PIPE, env=os.environ | ONE_THREAD, check=True).stdout
    return json.loads(printed.splitlines()[-1])


def run_r(name: str, columns: Mapping[str, np.ndarray], *arguments: object) -> Any:
    return run_peer(["Rscript", str(Path(__file__).with_name(f"{name}.R"))], columns, *arguments)
