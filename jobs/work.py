"""Running jobs: claiming one, holding its lease, and recording how it ended."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction
from django.db.models import F, Q
from django.utils import timezone
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _

from jobs.models import Job, JobQuerySet, State
from jobs.waking import wake

logger = logging.getLogger(__name__)

MOST_CRASHES = 4
# Where a job's progress stands when its last chunk ends.
CHUNKS_END = 0.95


class JobError(Exception):
    """The job cannot be done. The message is a sentence for the person who asked for it."""


class RetryLater(Exception):
    def __init__(self, delay: timedelta) -> None:
        self.delay = delay


class Released(BaseException):
    """The job is no longer this worker's: it was cancelled, taken over, or handed to its chunks.

    Not an Exception, so that a handler which tolerates failures of its own cannot swallow it.
    """


class Work:
    """A worker's hold on one job, passed to the job's handler."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.checkpoint = job.checkpoint

    def report(self, progress: float, message: str = "") -> None:
        self._update(progress=min(max(progress, 0), 1), message=str(message))

    def save_checkpoint(self, checkpoint: Any) -> None:
        """Call this in the transaction that it marks: if the job is no longer ours, both are rolled back."""
        self._update(checkpoint=checkpoint)
        self.checkpoint = checkpoint

    def fan_out(self, handler: str, arguments: Sequence[dict[str, Any]]) -> list[Any]:
        """Run chunks on any workers. The caller stops here, and is run again from its top when they are done."""
        results = list(self.job.chunks.filter(handler=handler).order_by("pk").values_list("result", flat=True))
        if results or not arguments:
            return results
        with transaction.atomic():
            self._update(state=State.WAITING)
            queue = self.job.queue
            Job.objects.bulk_create(Job(handler=handler, arguments=a, queue=queue, parent=self.job) for a in arguments)
            wake(queue, len(arguments))
        raise Released

    def _update(self, **fields: Any) -> None:
        ours = Job.objects.filter(pk=self.job.pk, state=State.RUNNING, attempt=self.job.attempt)
        if not ours.update(**{"available_at": _lease_end(self.job.crashes), **fields}):
            raise Released

    @contextmanager
    def _keeping_lease(self) -> Iterator[None]:
        ended = threading.Event()

        def renew() -> None:
            with suppress(Released):
                while not ended.wait(settings.JOB_LEASE_SECONDS / 4):
                    try:
                        with suppress(DatabaseError, InterfaceError):
                            self._update()
                    finally:
                        connection.close()

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def _run(self) -> None:
        if self.job.crashes >= MOST_CRASHES:
            error = _("This stopped unexpectedly each time it was tried. Check the server's memory, disk and log.")
            return self._end(State.FAILED, error=error)
        try:
            with self._keeping_lease():
                result = import_string(self.job.handler)(self, **self.job.arguments)
            self._end(State.DONE, result=result, progress=1)
        except RetryLater as retry:
            self._update(state=State.QUEUED, available_at=timezone.now() + retry.delay)
        except JobError as refusal:
            self._end(State.FAILED, error=str(refusal))
        except (OperationalError, InterfaceError):
            # The database is away, busy or full. The lease will run out, and the job be tried again.
            logger.exception("Job %s (%s) lost the database", self.job.pk, self.job.handler)
        except Exception as fault:
            logger.exception("Job %s (%s) failed", self.job.pk, self.job.handler)
            error = _("An unexpected fault (%(fault)s) stopped this. The server's log has it under job %(job)s.")
            self._end(State.FAILED, error=error % {"fault": type(fault).__name__, "job": self.job.pk})
        return None

    @transaction.atomic
    def _end(self, state: State, **fields: Any) -> None:
        now = timezone.now()
        # The parent is locked first, so that exactly one of its chunks finds itself the last.
        parent = Job.objects.select_for_update().get(pk=self.job.parent_id) if self.job.parent_id else None
        self._update(state=state, finished_at=now, **fields)
        if parent is None or parent.state != State.WAITING:
            return
        others = Job.objects.filter(parent=parent).unfinished()
        if state == State.FAILED:
            others.update(state=State.CANCELLED, finished_at=now)
            parent.state, parent.error, parent.finished_at = State.FAILED, fields["error"], now
        else:
            remaining = others.count()
            parent.progress += (CHUNKS_END - parent.progress) / (remaining + 1)
            if not remaining:
                parent.state, parent.available_at = State.QUEUED, now
        parent.save()


def _lease_end(crashes: int) -> datetime:
    # A step that keeps the interpreter too busy to renew its lease looks like a crash, so each try gets longer.
    return timezone.now() + timedelta(seconds=settings.JOB_LEASE_SECONDS * 2**crashes)


def _claim(jobs: JobQuerySet) -> Job | None:
    # Chunks go last, so that an import or an export does not wait for the whole of a long fit.
    while job := jobs.runnable().order_by(F("parent").asc(nulls_first=True), "pk").first():
        unclaimed = Job.objects.filter(pk=job.pk, state=job.state, attempt=job.attempt).runnable()
        job.attempt += 1
        job.crashes += job.state == State.RUNNING
        lease = _lease_end(job.crashes)
        if unclaimed.update(state=State.RUNNING, attempt=job.attempt, crashes=job.crashes, available_at=lease):
            return job
    return None


def work_on_next(jobs: JobQuerySet) -> bool:
    """Run the first of these jobs that can be run, and say whether there was one."""
    job = _claim(jobs)
    if job is not None:
        with suppress(Released):
            Work(job)._run()
    return job is not None


def work_off() -> None:
    """Run everything that can be run now, in this process."""
    while work_on_next(Job.objects.all()):
        pass


def work_until_finished(job: Job, on_progress: Callable[[Job], None] = lambda job: None) -> Job:
    """See one job to its end in this process. Any running workers share its chunks."""
    while not job.is_finished:
        if not work_on_next(Job.objects.filter(Q(pk=job.pk) | Q(parent=job))):
            time.sleep(0.1)
        job.refresh_from_db()
        on_progress(job)
    return job
