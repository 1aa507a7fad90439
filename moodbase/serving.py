"""The web server, and the supervision of the processes that `moodbase serve` runs beside it."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import waitress
from django.conf import settings
from django.core.management import CommandError
from django.core.wsgi import get_wsgi_application
from django.db import DatabaseError
from django.urls import get_resolver

from jobs.models import Job
from moodbase.environment import is_loopback

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
SUPERVISED = "MOODBASE_SUPERVISED"
SECONDS_TO_STOP = 10


def create_server(*, host: str, port: int, threads: int = 8) -> Any:
    """Bind the port. Call `run()` on the result to serve until interrupted."""
    if not (settings.HTTPS or is_loopback(host)):
        raise CommandError(
            f"Refusing to serve on {host}: without HTTPS, passwords and patients' records would cross the network "
            "in clear. Put a TLS proxy in front, and set MOODBASE_URL to its https:// address."
        )
    behind_proxy = {"trusted_proxy": "*", "trusted_proxy_headers": "x-forwarded-proto x-forwarded-for"}
    application = get_wsgi_application()
    # Load the views now, or the first visitor would wait for them.
    get_resolver().url_patterns  # noqa: B018
    try:
        server = waitress.create_server(
            application,
            host=host,
            port=port,
            threads=threads,
            connection_limit=500,
            ident=None,
            **(behind_proxy if settings.HTTPS else {}),
        )
    except (OSError, ValueError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error}. Choose another with --port.") from None
    # Waitress finishes the requests in hand on SystemExit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    return server


@contextmanager
def supervising(commands: list[list[str]]) -> Iterator[None]:
    """Keep these moodbase commands running for the length of the block."""
    stopping = threading.Event()
    keepers = [threading.Thread(target=_keep_running, args=(command, stopping)) for command in commands]
    for keeper in keepers:
        keeper.start()
    try:
        yield
    finally:
        stopping.set()
        for keeper in keepers:
            keeper.join()


def _keep_running(command: list[str], stopping: threading.Event) -> None:
    environment = os.environ | {SUPERVISED: "1", "MOODBASE_URL": settings.BASE_URL}
    while not stopping.is_set():
        # In a session of its own it gets no Ctrl-C from the terminal, and so is asked to stop only once.
        with subprocess.Popen(
            [sys.executable, "-m", "moodbase", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=environment,
            start_new_session=True,
        ) as process:
            while process.poll() is None and not stopping.wait(0.5):
                pass
            if stopping.is_set():
                _stop(process)
            else:
                logger.warning("`%s` ended with status %s. Starting it again.", " ".join(command), process.returncode)
                stopping.wait(1)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Give the jobs in hand a little time. Celery takes seconds to stop even when idle, so do not wait for that."""
    process.terminate()
    deadline = time.monotonic() + SECONDS_TO_STOP
    with suppress(DatabaseError):
        while process.poll() is None and time.monotonic() < deadline and Job.objects.filter(state="running").exists():
            time.sleep(0.2)
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def end_with_supervisor() -> None:
    """A supervisor that is killed cannot stop its children, but their standard input closes."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    if os.environ.get(SUPERVISED):
        threading.Thread(target=watch, daemon=True).start()
