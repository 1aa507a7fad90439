"""Extra processes for a command that runs a long job while no worker is up."""

import os
import subprocess
import sys

from jobs.models import Heartbeat, Job, State
from jobs.queue import BULK
from jobs.work import work_on_next

# With fewer chunks than this waiting, a helper would start too late to be of use.
FEWEST_CHUNKS = 8


def default_workers() -> int:
    return min(os.cpu_count() or 1, 4)


class Helpers:
    def __init__(self, count: int) -> None:
        self.count = count
        self.processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> "Helpers":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
            process.wait()

    def start_if_worthwhile(self, job: Job) -> None:
        if self.processes or job.chunks.filter(state=State.QUEUED).count() < FEWEST_CHUNKS or Heartbeat.is_alive(BULK):
            return
        code = f"import django; django.setup(); from {__name__} import help_with; help_with({job.pk})"
        self.processes = [
            subprocess.Popen([sys.executable, "-c", code], start_new_session=True) for _ in range(self.count)
        ]


def help_with(job_id: int) -> None:
    while work_on_next(Job.objects.filter(parent=job_id)):
        pass
