"""Asking for background work. Models are imported late, because app configurations import this module."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from jobs.waking import wake

if TYPE_CHECKING:
    from jobs.models import Job

# Urgent work has workers of its own, so an alert never waits behind a fit.
URGENT = "urgent"
BULK = "bulk"


@dataclass(frozen=True, slots=True)
class Periodic:
    """A handler to run at intervals. An app lists these as `periodic` on its AppConfig."""

    handler: str
    every: timedelta
    queue: str = BULK
    # A local time, without a zone, that the intervals are counted from. Without one, the first run is at once.
    counted_from: datetime | None = None

    def first_due(self, now: datetime) -> datetime:
        return self.next_due(now) if self.counted_from else now

    def next_due(self, now: datetime) -> datetime:
        if self.counted_from is None:
            return now + self.every
        intervals = (timezone.make_naive(now) - self.counted_from) // self.every + 1
        return timezone.make_aware(self.counted_from + intervals * self.every)


def enqueue(handler: str, *, key: str = "", queue: str = BULK, **arguments: Any) -> "Job":
    """Store a job in the caller's transaction. With a key, an unfinished job of that key is returned instead."""
    from jobs.models import Job

    while True:
        if key and (existing := Job.objects.unfinished().filter(key=key).first()):
            return existing
        try:
            with transaction.atomic():
                job = Job.objects.create(handler=handler, key=key, queue=queue, arguments=arguments)
        except IntegrityError:
            if not key:
                raise
        else:
            wake(queue)
            return job


def cancel(job: "Job") -> None:
    """Stop a job and its chunks. A running handler finds out when it next reports."""
    from jobs.models import Job, State

    with transaction.atomic():
        for jobs in (Job.objects.filter(pk=job.pk), Job.objects.filter(parent=job)):
            jobs.unfinished().update(state=State.CANCELLED, finished_at=timezone.now())
    job.refresh_from_db()
