"""How soon things start: the light commands beside importing Django and numpy, and the demo beside its install."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tabulate import tabulate

from tests.processes import answers, free_port, stop, wait_until
from tests.support import ROOT

SAMPLE_SIZE = ["analyse", "sample-size", "--parameters", "8", "--prevalence", "0.2", "--cox-snell", "0.0945"]
CALLS = {
    "import Django and numpy": ["-c", "import django.core.management, numpy"],
    "moodbase --help": ["-m", "moodbase", "--help"],
    "moodbase analyse sample-size": ["-m", "moodbase", *SAMPLE_SIZE],
}


def seconds_of(*command: Any, **options: Any) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, **options)
    return time.perf_counter() - started


def install_and_demo(folder: Path) -> dict[str, float]:
    clone, port = folder / "clone", free_port()
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    install = seconds_of("make", ".venv/installed", cwd=clone)
    started, environment = time.perf_counter(), os.environ | {"MOODBASE_HOME": str(folder / "home")}
    demo = subprocess.Popen(
        ["make", "demo", f"PORT={port}"], cwd=clone, env=environment, stdout=subprocess.DEVNULL, start_new_session=True
    )
    try:
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/healthz"), 600)
        return {"install, in a fresh clone": install, "make demo, until it serves": time.perf_counter() - started}
    finally:
        stop(demo)


def main() -> None:
    rows = {name: min(seconds_of(sys.executable, *arguments) for _ in range(5)) for name, arguments in CALLS.items()}
    with tempfile.TemporaryDirectory() as folder:
        rows |= install_and_demo(Path(folder))
    print(tabulate(rows.items(), ["Start", "Seconds"], "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
