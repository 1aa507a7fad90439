import os
import socket
import threading
import time
import warnings
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning
from django.conf import settings
from django.core.management import BaseCommand
from django.db import Error as DatabaseError
from django.db import connection

from jobs.celery import app
from jobs.models import Heartbeat
from jobs.queue import BULK, URGENT
from moodbase.preparing import require_prepared_home
from moodbase.serving import end_with_supervisor


class Command(BaseCommand):
    help = "Run a Celery worker for one queue: urgent (e-mail and escalation) or bulk (fits, imports and exports)."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--queue", choices=[URGENT, BULK], required=True)
        parser.add_argument("--concurrency", type=int, default=2, help="how many jobs to run at once")

    def handle(self, *args: Any, queue: str, concurrency: int, **options: Any) -> None:
        require_prepared_home()
        # Processes that fork must not share a connection.
        connection.close()
        name = f"{socket.gethostname()}:{os.getpid()}"

        def on_ready(**_: Any) -> None:
            end_with_supervisor()
            threading.Thread(target=_show_signs_of_life, args=(queue, name), daemon=True).start()

        signals.worker_ready.connect(on_ready, weak=False)
        # Its advice against running as root names an option that this command does not have.
        warnings.simplefilter("ignore", SecurityWarning)
        # Fits need a core each; e-mail only waits.
        pool = "prefork" if queue == BULK and hasattr(os, "fork") else "threads"
        worker = app.Worker(
            queues=[queue],
            pool_cls=pool,
            concurrency=concurrency,
            quiet=True,
            redirect_stdouts=False,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        worker.start()
        raise SystemExit(worker.exitcode)


def _show_signs_of_life(queue: str, name: str) -> None:
    while True:
        with suppress(DatabaseError):
            Heartbeat.record(queue, name)
        connection.close()
        time.sleep(settings.JOB_LEASE_SECONDS / 3)
