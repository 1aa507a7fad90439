"""The Celery app. Its two messages carry no data: one says "look at this queue", the other "time has passed"."""

import hashlib
import logging
import time
from typing import Any

from celery import Celery, signals
from django.conf import settings
from django.db import DatabaseError, InterfaceError, close_old_connections

from jobs import schedule
from jobs.models import Job
from jobs.queue import BULK, URGENT
from jobs.waking import wake
from jobs.work import work_on_next

logger = logging.getLogger(__name__)

# A worker returns to the broker this often, which is when it can stop cleanly.
SHIFT_SECONDS = 5

app = Celery("moodbase", fixups=[])
app.conf.update(
    task_default_queue=BULK,
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_schedule={"tick": {"task": "tick", "schedule": settings.JOB_TICK_SECONDS, "options": {"queue": URGENT}}},
)
if settings.REDIS_URL:
    app.conf.broker_url = settings.REDIS_URL
    app.conf.broker_transport_options = {
        # Registries that share a Redis must not take each other's messages.
        "global_keyprefix": f"moodbase-{hashlib.sha256(settings.SECRET_KEY.encode()).hexdigest()[:8]}:",
        "socket_connect_timeout": 5,
        "socket_timeout": 5,
    }
else:
    from kombu.transport.sqlalchemy import Transport

    app.conf.broker_url = f"sqla+sqlite:///{settings.BROKER_FILE}"
    # As a transport option this would be passed to SQLAlchemy, which refuses it.
    Transport.polling_interval = 0.2


@signals.setup_logging.connect
def keep_djangos_logging(**_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver."""


@app.task(name="drain")
def drain(queue: str) -> None:
    shift_ends = time.monotonic() + SHIFT_SECONDS
    try:
        while time.monotonic() < shift_ends:
            close_old_connections()
            if not work_on_next(Job.objects.filter(queue=queue)):
                return
        wake(queue)
    except (DatabaseError, InterfaceError):
        logger.exception("The database is not available. Jobs will wait for it")


@app.task(name="tick")
def tick() -> None:
    close_old_connections()
    try:
        schedule.tick()
    except (DatabaseError, InterfaceError):
        logger.exception("The database is not available. Periodic tasks will wait for it")
