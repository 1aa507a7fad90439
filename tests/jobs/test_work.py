from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from jobs import schedule
from jobs.models import Job, Schedule
from jobs.queue import Periodic, cancel, enqueue
from jobs.work import MOST_CRASHES, JobError, work_off, work_on_next, work_until_finished

pytestmark = pytest.mark.django_db


def square(work, number):
    if number < 0:
        raise JobError("No negative numbers.")
    return number * number


def sum_of_squares(work, numbers):
    return sum(work.fan_out(f"{__name__}.square", [{"number": number} for number in numbers]))


def crash(work):
    raise KeyError("Familyname")


def overtaken(work):
    Job.objects.update(attempt=work.job.attempt + 1)
    with transaction.atomic():
        Schedule.objects.create(handler="written too late", due_at=timezone.now())
        work.save_checkpoint(1)


def test_chunks_results_come_back_and_progress_only_rises():
    seen = []
    job = enqueue(f"{__name__}.sum_of_squares", numbers=[1, 2, 3, 4])
    work_until_finished(job, lambda job: seen.append(job.progress))
    assert (job.state, job.result) == ("done", 30)
    assert seen == sorted(set(seen)) and len(seen) == 6 and seen[-1] == 1


def test_a_failed_chunk_fails_the_job_with_its_reason_and_stops_the_rest():
    job = work_until_finished(enqueue(f"{__name__}.sum_of_squares", numbers=[1, -2, 3]))
    assert (job.state, job.error) == ("failed", "No negative numbers.")
    assert [chunk.state for chunk in job.chunks.order_by("pk")] == ["done", "failed", "cancelled"]


def test_an_unexpected_fault_is_named_without_its_text():
    job = work_until_finished(enqueue(f"{__name__}.crash"))
    assert job.state == "failed" and "KeyError" in job.error and "Familyname" not in job.error


def test_a_key_admits_one_unfinished_job():
    first = enqueue(f"{__name__}.square", key="k", number=2)
    assert enqueue(f"{__name__}.square", key="k", number=2) == first
    work_off()
    assert enqueue(f"{__name__}.square", key="k", number=2) != first


def test_cancelling_stops_the_chunks():
    job = enqueue(f"{__name__}.sum_of_squares", numbers=[1, 2])
    work_on_next(Job.objects.all())
    cancel(job)
    work_off()
    assert set(Job.objects.values_list("state", flat=True)) == {"cancelled"}


def test_a_short_job_goes_ahead_of_waiting_chunks():
    enqueue(f"{__name__}.sum_of_squares", numbers=[1, 2])
    work_on_next(Job.objects.all())
    later = enqueue(f"{__name__}.square", number=3)
    work_on_next(Job.objects.all())
    assert Job.objects.get(state="done") == later


@pytest.mark.parametrize(
    ("lease_seconds", "crashes", "state"), [(60, 0, "running"), (-1, 0, "done"), (-1, MOST_CRASHES - 1, "failed")]
)
def test_a_job_is_taken_over_only_when_its_lease_has_ended(lease_seconds, crashes, state):
    enqueue(f"{__name__}.square", number=3)
    lease = timezone.now() + timedelta(seconds=lease_seconds)
    Job.objects.update(state="running", attempt=1, crashes=crashes, available_at=lease)
    work_off()
    assert Job.objects.get().state == state


def test_a_worker_that_lost_its_job_writes_nothing():
    enqueue(f"{__name__}.overtaken")
    work_off()
    assert not Schedule.objects.exists()
    assert Job.objects.get().checkpoint is None


def test_a_periodic_task_starts_once_in_each_period(monkeypatch):
    monkeypatch.setattr(schedule, "declared_periodic", lambda: [Periodic(f"{__name__}.crash", timedelta(hours=1))])
    for _ in range(2):
        schedule.tick()
        work_off()
    assert Job.objects.count() == 1
    Schedule.objects.update(due_at=timezone.now())
    schedule.tick()
    assert Job.objects.count() == 2
