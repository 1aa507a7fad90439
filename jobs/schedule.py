"""The scheduler's tick: start periodic tasks that are due, and wake workers for whatever is waiting."""

import sqlite3
from contextlib import closing, suppress
from datetime import timedelta

from django.apps import apps
from django.conf import settings
from django.db import transaction
from django.db.models import Count, ProtectedError
from django.utils import timezone

from jobs.models import Heartbeat, Job, Schedule, State
from jobs.queue import Periodic, enqueue
from jobs.waking import wake
from jobs.work import Work

KEEP_FINISHED = timedelta(days=7)


def declared_periodic() -> list[Periodic]:
    return [task for app in apps.get_app_configs() for task in getattr(app, "periodic", [])]


def tick() -> None:
    now = timezone.now()
    due_at = dict(Schedule.objects.values_list("handler", "due_at"))
    for task in declared_periodic():
        if task.handler not in due_at:
            Schedule.objects.get_or_create(handler=task.handler, defaults={"due_at": task.first_due(now)})
        if due_at.get(task.handler, now) <= now:
            with transaction.atomic():
                # Of two schedulers, only one can move the date on.
                due = Schedule.objects.filter(handler=task.handler, due_at__lte=now)
                if due.update(due_at=task.next_due(now)):
                    enqueue(task.handler, key=task.handler, queue=task.queue)
    for queue, count in Job.objects.runnable().values_list("queue").annotate(Count("pk")):
        wake(queue, count)
    Heartbeat.record("scheduler")


def tidy(work: Work) -> None:
    """Drop the records of old work, but for those that something still refers to."""
    long_ago = timezone.now() - KEEP_FINISHED
    Job.objects.filter(state=State.DONE, key__in=[task.handler for task in declared_periodic()]).delete()
    Job.objects.filter(parent__finished_at__lt=long_ago).delete()
    for job in Job.objects.filter(parent=None, finished_at__lt=long_ago):
        with suppress(ProtectedError):
            job.delete()
    Heartbeat.objects.filter(at__lt=long_ago).exclude(name="").delete()
    if not settings.REDIS_URL and settings.BROKER_FILE.exists():
        # The embedded broker never deletes a delivered message.
        with closing(sqlite3.connect(settings.BROKER_FILE)) as broker, broker:
            broker.execute("DELETE FROM kombu_message WHERE visible = 0")
